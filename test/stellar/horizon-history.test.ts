import { randomBytes } from 'node:crypto';
import { Account, Keypair, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { describe, expect, it } from 'vitest';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { json, problem, stubServer } from './stub-server.ts';

const [SOURCE, OTHER] = [Keypair.random().publicKey(), Keypair.random().publicKey()];
const SINCE = 100;
const SEQUENCE = (50n << 32n) + 5n;
const CODES = { success: 0, failed: -1, tooLate: -3, badSeq: -5, badAuth: -6, noAccount: -8 };

const bump = (to, source = SOURCE) => Operation.bumpSequence({ source, bumpTo: String(to) });
const merge = Operation.accountMerge({ source: SOURCE, destination: OTHER });

function record(
  ledger,
  { source = OTHER, sequence = 9n, operation = bump(0), code = 'success', minSequence } = {},
) {
  const options = { fee: '100', networkPassphrase: PASSPHRASES.sandbox };
  const builder = new TransactionBuilder(new Account(source, String(sequence - 1n)), options);
  if (minSequence) builder.setMinAccountSequence(String(minSequence));
  const result = Buffer.alloc(20);
  result.writeInt32BE(CODES[code], 8);
  return {
    hash: randomBytes(32).toString('hex'),
    ledger,
    created_at: '2026-01-01T00:00:00Z',
    successful: code === 'success',
    source_account: source,
    source_account_sequence: String(sequence),
    fee_charged: '100',
    envelope_xdr: builder.addOperation(operation).setTimeout(0).build().toXdr(),
    result_xdr: result.toString('base64'),
  };
}

const own = (ledger, options = {}) => record(ledger, { source: SOURCE, sequence: SEQUENCE, ...options });
const earlier = own(60, { sequence: SEQUENCE - 1n });
const noise = (count, ledger) => Array(count).fill(record(ledger));

/** Pages as Horizon does. `oldest(n)` is where the history of the node behind the nth request starts. */
async function search(history, { oldest = () => 1, sequence = SEQUENCE } = {}) {
  const records = history.map((entry, n) => ({
    ...entry,
    paging_token: String((BigInt(entry.ledger) << 32n) + BigInt((n + 1) << 12)),
  }));
  const { url, requests } = await stubServer(({ url: { searchParams } }) => {
    const { order, cursor, limit, include_failed } = Object.fromEntries(searchParams);
    const start = oldest(requests.length);
    if (order === 'desc' && BigInt(cursor) <= BigInt(start) << 32n) return problem(410, 'before_history');
    const kept = records.filter((entry) => entry.ledger >= start && (entry.successful || include_failed));
    const page =
      order === 'asc'
        ? kept.filter((entry) => BigInt(entry.paging_token) > BigInt(cursor))
        : kept.filter((entry) => BigInt(entry.paging_token) < BigInt(cursor)).reverse();
    return json({ _embedded: { records: page.slice(0, Number(limit)) } });
  });
  return (await connectLedger({ horizonUrl: url }).findBySequence(SOURCE, sequence, SINCE))?.hash ?? null;
}

describe('who used a sequence, on Horizon', () => {
  it.each(['success', 'failed', 'badAuth'])('a transaction that ended in %s did', async (code) => {
    const taker = own(101, { code });
    expect(await search([taker])).toBe(taker.hash);
  });

  it.each(['badSeq', 'noAccount', 'tooLate'])('one that ended in %s did not', async (code) => {
    expect(await search([earlier, own(101, { code })])).toBeNull();
  });

  it("another account's equal sequence, or a later one of this account, shows nothing", async () => {
    const history = [earlier, record(101, { sequence: SEQUENCE }), own(102, { sequence: SEQUENCE + 1n })];
    expect(await search(history)).toBeNull();
  });

  it('finds one that a stale read missed, just before the envelope was signed', async () => {
    const taker = own(98);
    expect(await search([earlier, taker, record(99)])).toBe(taker.hash);
  });

  it('pages, but not for ever', async () => {
    const taker = own(102);
    expect(await search([earlier, ...noise(450, 101), taker])).toBe(taker.hash);
    expect(await search([earlier, ...noise(2100, 101), taker])).toBeNull();
  });

  describe.each([
    ['a bump to it', record(110, { operation: bump(SEQUENCE) })],
    ['a bump past it', record(110, { operation: bump(SEQUENCE + 9n) })],
    ['a merge', record(110, { operation: merge })],
    ['a leap with a minimum sequence', own(110, { sequence: SEQUENCE + 3n, minSequence: 1n })],
  ])('%s', (_, skipper) => {
    it('used it up when the history has no gap', async () => {
      expect(await search([earlier, skipper])).toBe(skipper.hash);
      expect(await search([record(SINCE), skipper])).toBe(skipper.hash);
    });

    it('did not when a transaction took it first', async () => {
      const taker = own(105);
      expect(await search([earlier, taker, skipper])).toBe(taker.hash);
    });

    it('is no proof on a node that has forgotten the taker', async () => {
      const history = [earlier, own(105), skipper];
      expect(await search(history, { oldest: () => 106 })).toBeNull();
      expect(await search(history, { oldest: (n) => (n === 1 ? 1 : 106) })).toBeNull();
      const long = [earlier, ...noise(250, 101), own(105), skipper];
      expect(await search(long, { oldest: (n) => (n <= 2 ? 1 : 106) })).toBeNull();
    });
  });

  it.each([
    ['a bump that stops short', { operation: bump(SEQUENCE - 1n) }],
    ['a bump that failed', { operation: bump(SEQUENCE), code: 'failed' }],
    ["another account's bump", { operation: bump(SEQUENCE, OTHER) }],
    ["another account's leap", { sequence: SEQUENCE + 3n, minSequence: 1n }],
  ])('%s leaves it usable', async (_, options) => {
    expect(await search([earlier, record(110, options)])).toBeNull();
  });

  it('a merge before the account was created again leaves it usable', async () => {
    const history = [record(90, { operation: merge }), record(95)];
    expect(await search(history, { sequence: (95n << 32n) + 1n })).toBeNull();
  });
});
