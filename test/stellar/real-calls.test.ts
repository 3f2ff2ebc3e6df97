import { TransactionBuilder } from '@stellar/stellar-sdk/base';
import { describe, expect, test } from 'vitest';
import { authorisedCallSchema, describeCall, everyCall, withMoves } from '../../lib/kinds/calls.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { signerOf } from '../../lib/kinds/xdr/authorisation.ts';
import { fromArguments, fromInvocation, toInvocation } from '../../lib/kinds/xdr/values.ts';
import { missingStellarData } from '../support/needs.ts';
import { realTransactions } from './stub-server.ts';

describe.skipIf(missingStellarData())('real Soroban transactions', () => {
  test('each decodes for display, and each tree that creates no contract encodes to the same bytes', () => {
    const counts = { operations: 0, trees: 0, held: 0, moves: 0 };
    for (const { network, envelope_xdr: envelopeXdr } of realTransactions()) {
      const outer = TransactionBuilder.fromXdr(envelopeXdr, PASSPHRASES[network]);
      const { operations, source } = outer.innerTransaction ?? outer;
      for (const { func, auth = [] } of operations.filter(({ type }) => type === 'invokeHostFunction')) {
        counts.operations++;
        if (func.invokeContract)
          expect(describeCall(fromArguments(func.invokeContract))).toMatch(/^\w+\(.*\)$/s);
        for (const entry of auth) {
          counts.trees++;
          const [tree] = withMoves(
            [fromInvocation(entry.rootInvocation)],
            signerOf(entry) ?? source,
            new Map(),
          );
          const calls = everyCall([tree]);
          expect(calls.map(describeCall).join()).not.toMatch(/undefined|\[object/);
          counts.moves += calls.filter(({ moves }) => moves).length;
          const createsContract = calls.some(({ contractId }) => contractId === '');
          expect(authorisedCallSchema.safeParse(tree).success).toBe(!createsContract);
          if (createsContract) continue;
          counts.held++;
          expect(toInvocation(tree).toXdr('base64')).toBe(entry.rootInvocation.toXdr('base64'));
        }
      }
    }
    for (const count of Object.values(counts)) expect(count).toBeGreaterThan(50);
  });
});
