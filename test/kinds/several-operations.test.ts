import { Account, Asset, Keypair, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { expect, test } from 'vitest';
import { checkOperations } from '../../lib/signer/check-operations.ts';
import { split } from './split.ts';

const [source, ann, bob] = Array.from({ length: 3 }, () => Keypair.random().publicKey());
const toAnn = { destination: ann, asset: 'XLM', amount: '1' };
const toBob = { destination: bob, asset: 'XLM', amount: '2' };
const { carrier } = split.plan({ type: 'split', shares: [toAnn, toBob] });

function check(...payments) {
  const builder = new TransactionBuilder(new Account(source, '0'), { fee: '100', networkPassphrase: 'none' });
  for (const payment of payments)
    builder.addOperation(Operation.payment({ ...payment, asset: Asset.native() }));
  const { tx } = builder.setTimeout(0).build().toEnvelope().v1;
  checkOperations(tx, tx.operations, carrier, null);
}

test('the signer takes a plan’s operations only all, alone and in order', () => {
  expect(() => check(toAnn, toBob)).not.toThrow();
  expect(() => check(toAnn)).toThrow('number of operations');
  expect(() => check(toAnn, toBob, toBob)).toThrow('number of operations');
  expect(() => check(toBob, toAnn)).toThrow('destination');
  expect(() => check({ ...toAnn, amount: '2' }, toBob)).toThrow('amount');
});
