import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { Keypair, StrKey } from '@stellar/stellar-sdk/base';
import type { Environment } from '../hosts/settings/read.ts';
import { CommandError } from './exit.ts';
import type { Host } from './session.ts';

/** Never from an argument, which other users and the shell's history can read. */
export function keypairFrom(env: Environment, variable: string): Keypair {
  const value = env[variable]?.trim() ?? '';
  if (!StrKey.isValidEd25519SecretSeed(value))
    throw new CommandError(`Set ${variable} to a Stellar key that begins with S.`);
  return Keypair.fromSecret(value);
}

/** From the environment, or else typed unseen at a terminal, or else the first line of standard input. */
export async function readSecretKey(
  { env, stdin, stderr }: Host,
  variable: string,
  whose: string,
): Promise<Keypair> {
  if (env[variable]?.trim()) return keypairFrom(env, variable);
  const terminal = stdin.isTTY === true;
  const unseen = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: stdin, output: unseen, terminal, historySize: 0 });
  if (terminal) stderr.write(`${whose}, which begins with S and is not shown: `);
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (terminal) stderr.write('\n');
  return keypairFrom({ [variable]: String(value) }, variable);
}
