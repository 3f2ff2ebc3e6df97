import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type * as z from 'zod';
import { onNetwork } from '../core/asset.ts';
import { findSecret } from '../core/secrets.ts';
import { type Policy, policySchema } from '../policy/schema.ts';
import { CommandError } from './exit.ts';
import { plainIssues, plainMessage } from './plain-issues.ts';
import { lineError, MAX_FILE_BYTES, parseYaml } from './yaml.ts';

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

export type Path = readonly PropertyKey[];

/** A file that somebody wrote by hand. Whatever is wrong in it is told by its line. */
export interface YamlFile {
  parse<Output>(schema: z.ZodType<Output>): Output;
  mistake(at: Path, message: string): CommandError;
}

/** `network` is asked only if the file may name an asset, so that most mistakes are found with no server. */
export async function readYamlFile(
  path: string,
  noun: 'policy' | 'fleet',
  network?: () => Promise<string>,
): Promise<YamlFile> {
  const text = await readText(path);
  const { value, lineOf } = parseYaml(path, text, noun);
  const secret = findSecret(value);
  if (secret !== null) {
    const message = `Something in ${secret} looks like a key or seed phrase. Remove it: Purser takes none`;
    throw lineError(path, lineOf(secret.split('.')), message);
  }
  const passphrase = network && /usdc|eurc/i.test(text) ? await network() : '';
  const mistake: YamlFile['mistake'] = (at, message) =>
    lineError(path, lineOf(at), `${at.join('.') || `The ${noun}`}: ${message}`);
  return {
    mistake,
    parse(schema) {
      const result = onNetwork(passphrase, () => schema.safeParse(value, { error: plainMessage }));
      if (result.success) return result.data;
      const issues = plainIssues(result.error).slice(0, MAX_ISSUES_SHOWN);
      throw new CommandError(issues.map((issue) => mistake(issue.path, issue.message).message).join(' '));
    },
  };
}

export const readPolicyFile = async (path: string, network?: () => Promise<string>): Promise<Policy> =>
  (await readYamlFile(path, 'policy', network)).parse(policySchema);
