import { Keypair } from '@stellar/stellar-sdk/base';
import { describe, expect, test } from 'vitest';
import { readPolicyFile } from '../../lib/cli/files.ts';
import { extendChain, recordHash } from '../../lib/db/chain.ts';
import { command, saved } from './terminal.ts';

describe('a policy file', () => {
  const address = Keypair.random().publicKey();
  const yaml = `# Payroll
limits:
  XLM: { maxTxAmount: 922337203685.4775807, dailySpendingLimit: 0.0000001 }
allowedDestinations:
  - address: ${address}
    name: 007
    memo: { type: id, value: 18446744073709551615 }
approvals: { required: 2 }
`;
  const json = `{\n\t"limits": {"XLM": {"maxTxAmount": 922337203685.4775807, "dailySpendingLimit":0.0000001}},
\t"allowedDestinations": [{"address": "${address}", "name": "007", "memo": {"type": "id", "value": 18446744073709551615}}],
\t"approvals": {"required": 2}\n}`;

  test.each([
    ['YAML', yaml],
    ['YAML with a BOM and CRLF', `\ufeff${yaml.replaceAll('\n', '\r\n')}`],
    ['YAML with CR alone', yaml.replaceAll('\n', '\r')],
    ['JSON with tabs', json],
    ['JSON with a BOM and CRLF', `\ufeff${json.replaceAll('\n', '\r\n')}\r\n\r\n`],
  ])('as %s keeps every digit', async (_, text) => {
    expect(await readPolicyFile(await saved(text))).toMatchObject({
      limits: { XLM: { maxTxAmount: '922337203685.4775807', dailySpendingLimit: '0.0000001' } },
      allowedDestinations: [{ name: '007', memo: { value: '18446744073709551615' } }],
      approvals: { required: 2 },
    });
  });

  test.each([
    ['an exponent', 'dailyFeeLimit: 1e3', 'dailyFeeLimit: must be a decimal'],
    ['hex', 'dailyFeeLimit: 0x10', 'dailyFeeLimit: must be a decimal'],
    ['a decimal comma', 'dailyFeeLimit: 1,5', 'dailyFeeLimit: must be a decimal'],
    ['a thousands comma', 'limits: { XLM: { maxTxAmount: 1,000 } }', 'limits.XLM'],
    ['too many places', '{"dailyFeeLimit": 1.00000000000000001}', 'at most 7 places'],
    [
      'a field twice',
      '{"blockedDestinations": [],\n"blockedDestinations": []}',
      'line 2: This field is given twice',
    ],
    ['a mistyped field', 'blockedDestination: []', 'blockedDestination'],
    ['a Markdown fence', '```yaml\ndailyFeeLimit: 1\n```', 'line 1: Remove the Markdown fence'],
    ['a // comment', '// ours\n{\n"dailyFeeLimit": 1\n}', 'line 1: A comment begins with #'],
    ['a no-break space', 'dailyFeeLimit:\u00a01\nallowedAssets: [XLM]', 'line 1: Replace the no-break space'],
    ['only a comment', '# to do\n', 'is empty'],
    ['two documents', '{}\n---\n{}', 'holds one policy'],
    ['UTF-16', Buffer.from('\ufeff{}', 'utf16le'), 'Save it as UTF-8'],
    ['too many bytes', ' '.repeat(3_000_000), 'at most 2 MiB'],
  ])('with %s is refused', async (_, content, message) => {
    await expect(readPolicyFile(await saved(content))).rejects.toThrow(message);
  });
});

describe('audit verify', () => {
  function chain(length) {
    const end = { chainLength: 0, chainHead: null };
    const about = {
      agentId: 'a',
      ownerId: 'o',
      actor: { role: 'system', subject: 'purser' },
      time: '2026-01-01T00:00:00Z',
    };
    return Array.from({ length }, () => extendChain(end, { ...about, event: 'intent.denied' }));
  }
  const records = chain(5);
  const [a, b, c, d, e] = records;
  const edited = { ...c, event: 'intent.confirmed' };
  const asText = (list) => list.map((record) => JSON.stringify(record)).join('\n');
  const verify = async (text, ...args) => command(['audit', 'verify', await saved(text), '--json', ...args]);

  test('passes a whole chain, however it was saved, and one that has grown', async () => {
    const text = `\ufeff${asText(records).replaceAll('\n', '\r\n\r\n')}\r\n`;
    expect(await verify(text, '--head', c.hash.toUpperCase())).toMatchObject({
      code: 0,
      json: { records: 5, head: e.hash },
    });
  });

  test.each([
    ['an edited record', [a, b, edited, d, e], 'edited', 3],
    ['an added field', [a, b, { ...c, note: 'fine' }, d, e], 'edited', 3],
    [
      'an edited record with a new hash',
      [a, b, { ...edited, hash: recordHash(edited) }, d, e],
      'replaced',
      4,
    ],
    ['a removed record', [a, b, d, e], 'removed', 3],
    ['a removed beginning', [b, c, d, e], 'removed', 1],
    ['reordered records', [a, d, c, b, e], 'reordered', 2],
    ['a repeated record', [a, b, b, c, d, e], 'reordered', 3],
    ['a cut-off tail', [a, b, c, d], 'cut_off', 4],
    ['a line that is no record', [a, null], 'unreadable', 2],
  ])('finds %s', async (_, list, kind, line) => {
    expect(await verify(asText(list), '--head', e.hash)).toMatchObject({
      code: 1,
      json: { broken: { kind, line } },
    });
  });

  test('passes neither an empty file nor a missing one', async () => {
    expect(await verify('')).toMatchObject({ code: 1, stderr: 'The file holds no records.\n' });
    expect(await command(['audit', 'verify', 'absent.jsonl'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no such file'),
    });
  });

  test('shows progress on a long log', async () => {
    expect((await verify(asText(chain(10_001)))).stderr).toContain('10000 records so far');
  });
});
