import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { onNetwork } from '../core/asset.ts';
import { findSecret } from '../core/secrets.ts';
import { type Policy, policySchema } from '../policy/schema.ts';
import { CommandError } from './exit.ts';
import { plainIssues, plainMessage } from './plain-issues.ts';
import { lineError, MAX_FILE_BYTES, parsePolicyYaml } from './policy-yaml.ts';

const MAX_ISSUES_SHOWN = 5;

export async function readText(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: MAX_FILE_BYTES }));
  if (bytes.length > MAX_FILE_BYTES) throw new CommandError(`${path}: must be at most 2 MiB.`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    throw new CommandError(`${path}: is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** `network` is asked only if the file may name an asset, so that most mistakes are found with no server. */
export async function readPolicyFile(path: string, network?: () => Promise<string>): Promise<Policy> {
  const text = await readText(path);
  const { value, lineOf } = parsePolicyYaml(path, text);
  const secret = findSecret(value);
  if (secret !== null) {
    const message = `Something in ${secret} looks like a key or seed phrase. Remove it: Purser takes none`;
    throw lineError(path, lineOf(secret.split('.')), message);
  }
  const passphrase = network && /usdc|eurc/i.test(text) ? await network() : '';
  const { data, error } = onNetwork(passphrase, () => policySchema.safeParse(value, { error: plainMessage }));
  if (!error) return data;
  const lines = plainIssues(error)
    .slice(0, MAX_ISSUES_SHOWN)
    .map((issue) =>
      lineError(path, lineOf(issue.path), `${issue.path.join('.') || 'The policy'}: ${issue.message}`),
    );
  throw new CommandError(lines.map(({ message }) => message).join(' '));
}
