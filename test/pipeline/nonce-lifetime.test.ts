import { xdr } from '@stellar/stellar-sdk/base';
import { expect, onTestFinished, test } from 'vitest';
import { rewriteReplies } from '../stellar/newer-xdr.ts';
import { buy, settle } from '../support/books.ts';
import { startPurser } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';

test.skipIf(missingSoroban())(
  'Truthful: where a nonce is kept for only 720 ledgers, a payment settled during an outage is not called expired',
  async () => {
    const purser = await startPurser({ ledger: 'rpc', faults: true, closeMs: 300 });
    onTestFinished(() => purser.stop());
    const chain = soroban(purser.ledgerUrl);
    const agent = await purser.agent({ allowedTypes: ['x402'] });
    const { id } = (await buy(agent, chain, '20000000')).body;
    await agent.reaches(id, 'submitted');
    purser.proxy.intercept(() => 'drop');
    await settle(agent, chain, id);
    purser.sandbox.skip(1000);

    rewriteReplies(purser.proxy, (result) => {
      if (!Object.hasOwn(result, 'entries')) return;
      result.entries = result.entries.flatMap((entry) => {
        const data = xdr.LedgerEntryData.fromXdr(entry.xdr, 'base64');
        if (data.type === 'contractData' && data.value.key.type === 'scvLedgerKeyNonce') return [];
        if (data.type === 'configSetting') data.value.value.minTemporaryTtl = 720;
        return { ...entry, xdr: data.toXdr('base64') };
      });
    });
    expect((await agent.reaches(id, 'confirmed', 'expired')).status).toBe('confirmed');
    expect((await agent.budget()).data).toMatchObject([{ spent: '2.0000000', held: '0.0000000' }]);
  },
);
