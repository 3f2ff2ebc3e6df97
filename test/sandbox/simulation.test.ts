import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Memo, scValToNative, SorobanDataBuilder, xdr } from '@stellar/stellar-sdk/base';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findHost } from '../../lib/sandbox/index.ts';
import { callOperation, missingSoroban } from '../support/soroban.ts';
import { authOf, contractWorld, LUMENS, transfer, withAuth } from './contract-world.ts';
import { pay, XLM } from './world.ts';

function sparePath() {
  const folder = mkdtempSync(join(tmpdir(), 'purser-host-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'purser-host');
}

test.each([
  ['missing', () => {}],
  ['not a program', (path) => writeFileSync(path, '')],
  ['silent', (path) => writeFileSync(path, '#!/bin/sh\n', { mode: 0o755 })],
])('with a host that is %s, contracts say how to build it and payments work', async (_, make) => {
  const hostBinary = sparePath();
  make(hostBinary);
  const w = contractWorld({ hostBinary });
  const [alice, bob] = [w.account(), w.account()];
  const tx = await w.build(alice, transfer(alice, bob, 1n), {
    sorobanData: new SorobanDataBuilder().build(),
  });
  for (const method of ['simulateTransaction', 'sendTransaction']) {
    expect((await w.rpc(method, { transaction: tx.toXdr() })).error.message).toContain('cargo build');
  }
  const { status, body } = await w.post('/transactions', tx);
  expect([status, body.detail]).toEqual([500, expect.stringContaining('cargo build')]);
  expect(await w.run(alice, pay(bob))).toBe('ok');
});

describe.skipIf(missingSoroban())('simulation', () => {
  const w = contractWorld();
  const [alice, bob] = [w.account(), w.account()];
  const call = transfer(alice, bob, 1n);

  test('records the credentials asked for, with a new nonce each time, and changes nothing', async () => {
    const credentials = async (...args) => authOf(await w.simulate(...args))[0].credentials;
    const [first, second] = [await credentials(bob, call), await credentials(bob, call)];
    expect(first.type).toBe('sorobanCredentialsAddress');
    expect(first.value.nonce).not.toBe(second.value.nonce);
    expect((await credentials(bob, call, { useUpgradedAuth: true })).type).toBe(
      'sorobanCredentialsAddressV2',
    );
    expect((await credentials(alice, call)).type).toBe('sorobanCredentialsSourceAccount');
    expect(w.balance(alice)).toBe(100n * XLM);
  });

  test('enforces when it is told to, or is given entries', async () => {
    const unsigned = withAuth(call, authOf(await w.simulate(bob, call)));
    expect((await w.simulate(bob, call, { authMode: 'enforce' })).error).toContain(
      'Error(Auth, InvalidAction)',
    );
    expect((await w.simulate(bob, unsigned)).error).toContain('Error(Auth, ');
    expect((await w.simulate(bob, unsigned, { authMode: 'record' })).error).toContain('no auth entries');
    expect((await w.simulate(bob, await w.signed(alice, call, 100))).error).toBeUndefined();
  });

  test('adds the leeway asked for', async () => {
    const { transactionData } = await w.simulate(bob, call, {
      resourceConfig: { instructionLeeway: 9_000_000 },
    });
    expect(new SorobanDataBuilder(transactionData).build().resources.instructions).toBeGreaterThan(9_000_000);
  });

  test('answers what it cannot run with an error and the ledger', async () => {
    const refused = async (tx, params) =>
      (await w.rpc('simulateTransaction', { transaction: tx.toXdr?.() ?? tx, ...params })).result;
    expect([
      await refused('AAAA'),
      await refused(await w.build(alice, pay(bob))),
      await refused(await w.build(alice, [call, call])),
      await refused(await w.build(alice, call, { memo: Memo.id('1') })),
      await refused(await w.build(alice, call), { authMode: 'trust' }),
    ]).toEqual(
      ['base64', 'only Soroban', 'exactly one', 'no memo', 'trust'].map((cause) => ({
        error: expect.stringContaining(cause),
        latestLedger: 1,
      })),
    );
  });

  test('sees one ledger, though more close while it runs', async () => {
    const busy = contractWorld();
    const holder = busy.account(XLM);
    let running = true;
    const simulation = busy
      .simulate(holder, callOperation(LUMENS, 'balance', holder))
      .finally(() => (running = false));
    while (running) {
      busy.sandbox.fund(holder.publicKey(), 1n);
      busy.close();
      await new Promise(setImmediate);
    }
    const { results, latestLedger } = await simulation;
    const balance = scValToNative(xdr.ScVal.fromXdr(results[0].xdr, 'base64'));
    expect(balance).toBe(XLM + BigInt(latestLedger - 1));
    expect(busy.balance(holder)).toBeGreaterThan(balance);
  });

  test('a host that is lost after submission fails that transaction, and the ledger closes', async () => {
    const hostBinary = sparePath();
    symlinkSync(findHost(), hostBinary);
    const lossy = contractWorld({ hostBinary });
    const [from, to] = [lossy.account(), lossy.account()];
    const tx = await lossy.prepare(from, transfer(from, to, 1n));
    await lossy.send(tx);
    rmSync(hostBinary);
    expect(await lossy.run(to, pay(from))).toBe('ok');
    expect((await lossy.recordOf(tx)).code).toBe('txInternalError');
    expect(lossy.balance(from)).toBe(101n * XLM - 100n);
  });
});
