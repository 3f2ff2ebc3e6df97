import { existsSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { isSetting } from './names.ts';
import { refuseNearMissInFile, seemsToGuardPurser, wouldBeOpen } from './near-miss.ts';
import { type Environment, SettingError } from './read.ts';

/** The parser cuts a bare value at any "#", and drops whatever follows a closing quote. */
const UNCUT = /^[^=]*=\s*(?:(["'`])(?:(?!\1).)*\1\s*(?:#.*)?|(?![\s"'`])[^#]*(?:(?<=\s)#.*)?)$/;

/**
 * The file's settings under the real environment's. A line that cannot be read stops everything: were
 * API_KEYS passed over in silence, the server would start with no keys at all.
 */
export function withEnvFile(path: string, env: Environment): Environment {
  if (!existsSync(path)) return env;
  const fromFile = new Map<string, string>();
  let idleKey: string | undefined;
  for (const [index, raw] of readFileSync(path, 'utf8')
    .split(/\r\n?|\n/)
    .entries()) {
    const line = raw.trim();
    if (line === '' || line.startsWith('#')) continue;
    const refuse = (problem: string): never => {
      throw new SettingError(path, `line ${index + 1} ${problem}`);
    };
    // Given a whole file, the parser lets a bad line, or one of spaces, swallow the setting after it.
    const [key = '', value = ''] = Object.entries(parseEnv(`${line}\n`))[0] ?? [];
    const name = key.trim();
    if (!/^[\w.-]+$/.test(name)) refuse('is not NAME=value. The file must be UTF-8, one setting a line.');
    refuseNearMissInFile(name, refuse);
    const setting = name.toUpperCase();
    // Other programs may share the file, and their lines are their affair.
    if (isSetting(setting) && fromFile.has(setting)) refuse(`sets ${setting} a second time.`);
    if (isSetting(setting) && !UNCUT.test(line))
      refuse('must have one pair of quotes around its whole value, or none and no "#" in it.');
    // As a template leaves it, when the key that it was to be filled with is missing.
    if (setting === 'API_KEYS' && value.trim() === '' && !env.API_KEYS?.trim())
      refuse('leaves API_KEYS empty. Give it a key, or delete the line.');
    if (value.trim() !== '' && seemsToGuardPurser(name)) idleKey ??= `line ${index + 1} sets ${name}`;
    fromFile.set(setting, value);
  }
  const all = Object.fromEntries([...fromFile, ...Object.entries(env).filter(([, value]) => value?.trim())]);
  if (idleKey && wouldBeOpen(all)) {
    const cure = 'Write API_KEYS=key:ownerId, or take the line out to run in development mode.';
    throw new SettingError(
      path,
      `${idleKey}, which the server does not read, so it would ask for no key. ${cure}`,
    );
  }
  return all;
}
