import { expect, test } from 'vitest';
import { accountOf, assetName, summarizeEnvelope } from '../../lib/stellar/envelope.ts';
import { pathCosts } from '../../lib/stellar/path-cost.ts';
import { changesInMeta } from '../../lib/stellar/rpc/meta.ts';
import { missingStellarData } from '../support/needs.ts';
import { realTransactions } from './stub-server.ts';

test.skipIf(missingStellarData())('what a real path payment cost is what its source’s balance lost', () => {
  let compared = 0;
  for (const {
    envelope_xdr,
    result_xdr,
    result_meta_xdr: resultMetaXdr,
    ledger,
    hash,
  } of realTransactions()) {
    const costs = pathCosts(result_xdr);
    if (costs.length === 0 || !resultMetaXdr) continue;
    const envelope = summarizeEnvelope(envelope_xdr);
    for (const [index, { source, body }] of envelope.operations.entries()) {
      if (body.type !== 'pathPaymentStrictReceive') continue;
      const { sendAsset, destAsset, destination, destAmount } = body.value;
      const asset = assetName(sendAsset) ?? 'XLM';
      const cost = costs.shift();
      if (asset.endsWith(source)) continue;
      const changes = changesInMeta({ resultMetaXdr, ledger }, envelope, source);
      const net = changes.reduce(
        (sum, each) => sum + (each.operation === index && each.asset === asset ? each.amount : 0n),
        0n,
      );
      const cameBack = accountOf(destination) === source && sendAsset.equals(destAsset) ? destAmount : 0n;
      expect(cost, hash).toBe(cameBack - net);
      compared++;
    }
  }
  expect(compared).toBe(19);
});
