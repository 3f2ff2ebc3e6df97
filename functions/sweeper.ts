import { entry } from '../lib/hosts/aws/entry.ts';
import { keptFor } from '../lib/hosts/lazy.ts';
import { createSecretReader, REWIRE_MS } from '../lib/hosts/aws/secrets.ts';
import { connectServices } from '../lib/hosts/aws/services.ts';
import { sweep } from '../lib/hosts/sweeper.ts';

const { env } = process;
const readSecret = createSecretReader(env);
const connected = keptFor(REWIRE_MS, () => connectServices(env, readSecret));

export const handler = entry(async () => sweep((await connected()).services));
