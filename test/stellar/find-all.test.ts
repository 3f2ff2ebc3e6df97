import { describe, expect, test } from 'vitest';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { connectSoroban } from '../../lib/stellar/soroban/client.ts';
import { bump, hashOf, pay, world } from '../sandbox/world.ts';

const URLS = { horizon: { horizonUrl: 'http://127.0.0.1' }, rpc: { rpcUrl: 'http://127.0.0.1/rpc' } };

function counting(w) {
  const requests = [];
  return {
    requests,
    transport: (url, init) => (requests.push(url), w.sandbox.fetch(new Request(url, init))),
  };
}

describe.each(['horizon', 'rpc'])('Many hashes, on %s', (server) => {
  /** Twelve land in one ledger, one of them failed and one under a fee bump. */
  async function landed() {
    const w = world();
    const [bob, { requests, transport }] = [w.account(), counting(w)];
    const ledger = connectLedger({ ...URLS[server], transport });
    const hashes = [];
    for (let index = 0; index < 12; index++) {
      const transaction = await w.build(w.account(), pay(bob, index === 0 ? '5000' : '1'));
      await w.send(index === 1 ? bump(transaction, bob, 100) : transaction);
      hashes.push(hashOf(transaction));
    }
    w.close();
    const { sequence } = await ledger.head();
    requests.length = 0;
    return { w, ledger, hashes, sequence, requests };
  }

  test('are found in whole ledgers, as each would be found alone', async () => {
    const { ledger, hashes, sequence, requests } = await landed();
    const { found, through } = await ledger.findAll([...hashes, '0'.repeat(64)], sequence - 1, sequence + 2);
    expect(requests.length).toBeLessThanOrEqual(2);
    expect(through).toBe(sequence);
    expect(found).toHaveLength(12);
    for (const hash of hashes) expect(found).toContainEqual((await ledger.find(hash)).transaction);
  });

  test('are looked up when they are few, or the ledgers many', async () => {
    const { w, ledger, hashes, sequence, requests } = await landed();
    expect((await ledger.findAll(hashes.slice(0, 8), sequence - 1, sequence)).found).toHaveLength(8);
    w.close(50);
    expect((await ledger.findAll(hashes, sequence - 1, sequence + 50)).found).toHaveLength(12);
    expect(requests).toHaveLength(20);
  });
});

test('nonces that are asked for together take one request', async () => {
  const w = world();
  const { requests, transport } = counting(w);
  const [soroban, payer] = [connectSoroban(URLS.rpc.rpcUrl, { transport }), w.account().publicKey()];
  const states = await Promise.all(
    Array.from({ length: 100 }, (_, nonce) => soroban.nonce(payer, BigInt(nonce))),
  );
  expect(states.map(({ usedAt }) => usedAt)).toEqual(Array(100).fill(null));
  expect(requests).toHaveLength(1);
});
