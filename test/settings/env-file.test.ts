import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { withEnvFile } from '../../lib/hosts/settings/env-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'purser-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

function read(content, env = {}) {
  writeFileSync(join(folder, '.env'), content);
  return withEnvFile(join(folder, '.env'), env);
}

test.each([
  'A=one\nB=t=o\n',
  '\uFEFFA=one\r\nB=t=o',
  'A=one\rB=t=o\r',
  '\n# note\n  A = one  \n\nexport B=t=o # note\n',
  `a="one"\nB='t=o' # note`,
])('%j reads as a clean file', (content) => expect(read(content)).toEqual({ A: 'one', B: 't=o' }));

test('the environment wins over the file, which need not exist', () => {
  expect(read('A=file\nB=file', { A: 'env' })).toEqual({ A: 'env', B: 'file' });
  expect(withEnvFile(join(folder, 'absent'), { A: 'env' })).toEqual({ A: 'env' });
});

test.each([
  ['a colon for the equals sign', 'A=1\nAPI_KEYS: hidden', 2],
  ['UTF-16', Buffer.from('\uFEFFAPI_KEYS=hidden', 'utf16le'), 1],
  ['an API_KEYS that was never filled in', 'A=1\nAPI_KEYS= # hidden', 2],
  ['a setting given twice', 'API_KEYS=hidden\nAPI_KEYS=', 2],
])('a file with %s is refused by line, without its value', (_, content, line) => {
  expect(() => read(content)).toThrow(new RegExp(`line ${line}\\b(?!.*hidden)`));
});

// An API_KEYS that is lost on the way in would start the server in development mode.
test.each(['#key:acme', 'key#rest:acme'])('the # in %s cuts nothing off', (value) => {
  expect(() => read(`API_KEYS=${value}`)).toThrow('line 1 must have one pair of quotes');
  expect(read(`API_KEYS="${value}" # a=b`)).toEqual({ API_KEYS: value });
});

test.each(['   ', '\t# note', '# a=b', 'OTHER="open', 'OTHER=a#b', 'OTHER=1\nOTHER=2'])(
  'the line %j swallows no setting',
  (line) => expect(read(`${line}\n\tAPI_KEYS\t= key:acme\nLAST="x"`).API_KEYS).toBe('key:acme'),
);

test('an empty variable does not hide the file’s value', () => {
  expect(read('API_KEYS=key:acme', { API_KEYS: '' }).API_KEYS).toBe('key:acme');
});
