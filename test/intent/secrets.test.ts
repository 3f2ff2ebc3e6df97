import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { generateMnemonic } from '@scure/bip39';
import { wordlist } from '@scure/bip39/wordlists/english.js';
import { Keypair, StrKey } from '@stellar/stellar-sdk/base';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { parseOrRefuse, Refusal } from '../../lib/core/refusal.ts';
import { assertNoSecrets, findSecret, holdsSecret, redactSecrets } from '../../lib/core/secrets.ts';
import { seededBytes, seededTexts } from '../model/samples.ts';

const key = Keypair.random().secret();
const address = Keypair.random().publicKey();
const phrase = generateMnemonic(wordlist);
const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
const apiKey = `psk_${randomBytes(24).toString('base64url')}`;

describe('Sealed', () => {
  test.each([
    ['a key', key],
    ['a key in lower case', key.toLowerCase()],
    ['a mistyped key', `${key.slice(0, 30)}${key[30] === 'A' ? 'B' : 'A'}${key.slice(31)}`],
    ['a PEM block', pem.trim()],
    ['a seed phrase', phrase],
    ['a seed phrase in capitals, one word a line', phrase.toUpperCase().replaceAll(' ', ',\r\n')],
    ['a numbered seed phrase', phrase.replaceAll(' ', ' 1. ')],
    ['an API key', apiKey],
    ['a named value', 'private_key=hunter2'],
    ['a named value far away', `Secret${' '.repeat(20)}:${' '.repeat(20)}hunter2`],
    ['a quoted value', 'mnemonic: "two words"'],
  ])('%s is found and redacted whole', (_, secret) => {
    expect(findSecret({ a: [`xx ${secret} xx`] })).toBe('a.0');
    expect(redactSecrets(`xx ${secret} xx`)).toBe('xx [redacted] xx');
  });

  test('a key glued to other text is found by its checksum, as the SDK finds it', () => {
    for (const bytes of seededBytes(200)) {
      const valid = StrKey.encodeEd25519SecretSeed(bytes);
      const at = 2 + (bytes[0] % 54);
      const changed = `${valid.slice(0, at)}Q${valid.slice(at + 1)}`;
      expect(redactSecrets(`0${valid}0`)).toBe('0[redacted]0');
      expect(holdsSecret(`0${changed}0`)).toBe(StrKey.isValidEd25519SecretSeed(changed));
    }
  });

  test.each([
    'Legal fees for the seed round',
    'Seed round: 5,000 XLM',
    'The secret is good service',
    'oilseed: 3 tonnes',
    `SEED:${address}`,
    `Pay ${address} for the work that was done in March, as agreed with the team last week`,
    'ab'.repeat(32),
  ])('ordinary text passes: %#', (text) => {
    expect(() => assertNoSecrets({ reason: text })).not.toThrow();
    expect(redactSecrets(text)).toBe(text);
  });

  test.each(['secret', 'seed', 'private_key', 'privateKey', 'mnemonic', 'clientSecret'])(
    'a field named %s is refused',
    (name) => expect(() => assertNoSecrets({ a: { [name]: 1 } })).toThrow(`in a.${name}`),
  );

  test('what is redacted can always be recorded', () => {
    const pieces = [key, key.slice(0, 20), key.slice(20), phrase, 'zoo ', pem, '-----BEGIN A-----', apiKey];
    const glue = ['seed', 'psk_', ':', '=', ' ', '"', '\n', 'x', address];
    for (const text of seededTexts([...pieces, ...glue], 2000)) {
      const clean = redactSecrets(text);
      assertNoSecrets(clean);
      expect(clean).not.toContain(key);
    }
  });

  test('a refusal never repeats a secret, even one used as a field name', () => {
    expect(new Refusal(400, 'bad', `No ${key} here`).message).toBe('No [redacted] here');
    expect(() => parseOrRefuse(z.strictObject({}), { [key]: 1 }, 'bad')).toThrow(
      /^Something in a field name looks/,
    );
  });

  test('a secret is found below more nesting than the call stack holds', () => {
    const path = findSecret(JSON.parse(`${'['.repeat(100_000)}"${key}"${']'.repeat(100_000)}`));
    expect(path).toMatch(/^0(\.0){1,200}$/);
  });

  test.each(['SA', 'seed ', ' ', 'seed:"', 'zoo ', 'abc,,,,', '-----BEGIN A-----', 'psk_'])(
    'a key is found after 2 MiB of %j',
    (unit) => {
      expect(redactSecrets(`${unit.repeat(2 ** 21 / unit.length)} ${key}`).includes(key)).toBe(false);
    },
  );
});
