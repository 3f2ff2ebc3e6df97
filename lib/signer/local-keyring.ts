import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import type { KeyOwner } from '../queue/messages.ts';
import { TestnetLocalSigner } from './local.ts';
import { type Keyring, type KeySigner, SignerRefusal } from './signer.ts';

export interface LocalKeyringOptions {
  directory: string;
  networkPassphrase: string;
  testnetSecretKey?: string | undefined;
}

/** The key appears whole or not at all, and a link never replaces one that another process made first. */
async function writeKeyOnce(file: string): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  await writeFile(draft, `${Keypair.random().secret()}\n`, { mode: 0o600, flush: true });
  try {
    await link(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  } finally {
    await rm(draft);
  }
}

async function readKey(file: string): Promise<string> {
  if (!existsSync(file))
    throw new SignerRefusal('key_missing', 'The data folder holds no key for this account.');
  if (process.platform !== 'win32' && ((await stat(file)).mode & 0o077) !== 0) {
    throw new SignerRefusal('key_exposed', 'Others can read this account’s key file. Set its mode to 0600.');
  }
  return (await readFile(file, 'utf8')).trim();
}

/** One 0600 file for each key, for `purser dev`. */
export function createLocalKeyring({
  directory,
  networkPassphrase,
  testnetSecretKey,
}: LocalKeyringOptions): Keyring {
  const opened = new Map<string, KeySigner>();
  const fileOf = (owner: KeyOwner): string =>
    join(directory, owner.kind === 'channels' ? 'channels.key' : `agent-${owner.agentId}.key`);

  async function open(owner: KeyOwner): Promise<KeySigner> {
    if (owner.kind === 'testnet') {
      if (!testnetSecretKey) throw new SignerRefusal('key_missing', 'STELLAR_TESTNET_SECRET_KEY is not set.');
      return new TestnetLocalSigner(testnetSecretKey, networkPassphrase);
    }
    const file = fileOf(owner);
    const signer = opened.get(file) ?? new TestnetLocalSigner(await readKey(file), networkPassphrase);
    opened.set(file, signer);
    return signer;
  }

  async function create(owner: KeyOwner, beforeMaking?: () => Promise<void>): Promise<KeySigner> {
    if (owner.kind !== 'testnet' && !existsSync(fileOf(owner))) {
      await beforeMaking?.();
      await mkdir(directory, { recursive: true, mode: 0o700 });
      await writeKeyOnce(fileOf(owner));
    }
    return open(owner);
  }

  return { create, open };
}
