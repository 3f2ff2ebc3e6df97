import { existsSync } from 'node:fs';
import { mkdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import { writeKeyOnce } from '../core/key-file.ts';
import type { KeyOwner } from '../queue/messages.ts';
import { TestnetLocalSigner } from './local.ts';
import { type Keyring, type KeySigner, SignerRefusal } from './signer.ts';

export interface LocalKeyringOptions {
  directory: string;
  networkPassphrase: string;
  testnetSecretKey?: string | undefined;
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
      await writeKeyOnce(fileOf(owner), Keypair.random().secret());
    }
    return open(owner);
  }

  return { create, open };
}
