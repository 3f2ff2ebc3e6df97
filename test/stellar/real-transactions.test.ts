import { extractBaseAddress, TransactionBuilder, xdr } from '@stellar/stellar-sdk/base';
import { describe, expect, it } from 'vitest';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { resultCode } from '../../lib/stellar/result.ts';
import { missingStellarData } from '../support/needs.ts';
import { realTransactions, recorded, rpcResult } from './stub-server.ts';

describe.skipIf(missingStellarData())('real transactions', () => {
  it('each has its result code, inner hash and fee read', async () => {
    let answer;
    const ledger = connectLedger({ rpcUrl: 'http://127.0.0.1', transport: async () => rpcResult(answer) });
    const codes = new Set();
    for (const { network, hash, envelope_xdr: envelopeXdr, result_xdr: resultXdr } of realTransactions()) {
      const result = xdr.TransactionResult.fromXdr(resultXdr, 'base64');
      const successful = result.result.type.endsWith('Success');
      const outer = TransactionBuilder.fromXdr(envelopeXdr, PASSPHRASES[network]);
      const inner = outer.innerTransaction ?? outer;
      const paidItself =
        extractBaseAddress(outer.feeSource ?? outer.source) === extractBaseAddress(inner.source);
      const status = successful ? 'SUCCESS' : 'FAILED';
      answer = { status, txHash: hash, ledger: 1, createdAt: 1, envelopeXdr, resultXdr };

      const { transaction } = await ledger.find(hash);
      expect(transaction.hash).toBe(Buffer.from(inner.hash()).toString('hex'));
      expect(transaction.feeCharged).toBe(paidItself ? result.feeCharged : 0n);
      expect(transaction.resultCode).toMatch(successful ? /^tx_success$/ : /^(?!.*success)[a-z]+(_[a-z]+)+$/);
      codes.add(transaction.resultCode);
    }
    expect([...codes]).toEqual(
      expect.arrayContaining(['op_underfunded', 'op_no_trust', 'op_under_dest_min', 'function_trapped']),
    );
  });

  it.each([
    'submit_400_tx_bad_seq',
    'submit_400_tx_failed_op_no_destination',
    'submit_400_tx_failed_op_no_source_account',
    'submit_400_tx_insufficient_fee',
    'submit_400_tx_no_source_account',
    'friendbot_400_op_already_exists',
  ])('the code of %s is the one Horizon gave', (file) => {
    const { result_xdr, result_codes } = recorded(`horizon/${file}`).extras;
    const failed = result_codes.operations?.find((code) => code !== 'op_success');
    expect(resultCode(result_xdr)).toBe(failed ?? result_codes.transaction);
  });
});
