import { existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { refuseNearMisses } from '../hosts/settings/near-miss.ts';
import { type Environment, httpUrl, readSetting, SettingError } from '../hosts/settings/read.ts';

export interface Credentials {
  url: string;
  apiKey: string | undefined;
  /** Where the key came from. */
  source: string;
}

const DEFAULT_URL = 'http://127.0.0.1:8787';

const fileSchema = z.strictObject({ url: httpUrl.optional(), apiKey: z.string().trim().min(1) });

export const maskKey = (key: string): string => (key.length < 24 ? '****' : `****${key.slice(-4)}`);

function readFile(path: string): z.output<typeof fileSchema> {
  // Windows has no modes: its profile folders are private by their access lists.
  if (process.platform !== 'win32' && (statSync(path).mode & 0o077) !== 0)
    throw new SettingError(path, 'others can read or change it. Give it mode 0600 with chmod.');
  const text = new TextDecoder().decode(readFileSync(path));
  try {
    return fileSchema.parse(JSON.parse(text));
  } catch {
    // The parser's own message would quote the key.
    throw new SettingError(path, 'must be JSON in UTF-8, as { "url": "https://…", "apiKey": "…" }.');
  }
}

export function readCredentials(env: Environment): Credentials {
  refuseNearMisses(env, 'command');
  const url = readSetting(env, 'PURSER_URL', httpUrl.optional());
  const apiKey = readSetting(env, 'PURSER_API_KEY', z.string().optional());
  const path = join(
    env.XDG_CONFIG_HOME || join(env.HOME || homedir(), '.config'),
    'purser',
    'credentials.json',
  );
  if (apiKey !== undefined || !existsSync(path))
    return { url: url ?? DEFAULT_URL, apiKey, source: 'PURSER_API_KEY' };

  const saved = readFile(path);
  if (url && saved.url && new URL(url).origin !== new URL(saved.url).origin)
    throw new SettingError(
      'PURSER_URL',
      `is not the server that the key in ${path} is for. Set PURSER_API_KEY too.`,
    );
  return { url: url ?? saved.url ?? DEFAULT_URL, apiKey: saved.apiKey, source: path };
}
