import fc from 'fast-check';
import { expect, test } from 'vitest';
import { limitsOf } from '../../lib/policy/limits.ts';
import { loosenedFields } from '../../lib/policy/loosening.ts';
import { destinationStanding } from '../../lib/policy/payees.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { drawsOf } from '../../lib/policy/scopes.ts';
import { sized } from '../support/soak.ts';
import { muxed } from '../support/stellar.ts';
import { xlm } from '../support/tasks.ts';
import { EXCHANGE, MEMOS } from './policy-edits.ts';

const ADDRESSES = [EXCHANGE, muxed(EXCHANGE, 1), muxed(EXCHANGE, 2)];
const LEGS = [...ADDRESSES, muxed(EXCHANGE, 3)].flatMap((to) =>
  [...MEMOS, { type: 'text', value: '01' }].map((memo) => ({ to, memo, asset: 'XLM', maxOut: 1n })),
);

const payee = fc.record({
  address: fc.constantFrom(EXCHANGE, ...ADDRESSES),
  memo: fc.constantFrom(...MEMOS),
  limits: fc.constantFrom(undefined, xlm({ daily: '1' }), xlm({ daily: '2' }), xlm({ total: '1' })),
});

/** Each limit that a payment meets, by its account and window. Null if it cannot be paid. */
function limitsOn(policy, leg) {
  const standing = destinationStanding(policy, leg);
  if (standing !== 'allowed' && (standing !== 'unknown' || policy.unknownDestination === 'deny')) return null;
  const draws = drawsOf({ agentId: 'a', policy, budgets: [], tasks: [] }, [leg]);
  return new Map(
    draws.flatMap(({ scope }) =>
      limitsOf(scope, 'XLM').map(([window, limit]) => [`${scope.id} ${window}`, limit]),
    ),
  );
}

test('no change classed as tightening lets a payment escape a payee’s limit', () => {
  let tightened = 0;
  const edits = fc.tuple(
    fc.array(payee, { maxLength: 3 }),
    fc.array(payee, { maxLength: 1 }),
    fc.array(payee, { maxLength: 1 }),
  );
  const property = fc.property(
    edits,
    fc.constantFrom('deny', 'requires_approval'),
    ([kept, ...changed], unknownDestination) => {
      const [before, after] = changed.map((some) =>
        policySchema.parse({ allowedDestinations: [...kept, ...some], unknownDestination }),
      );
      if (loosenedFields(before, after).length > 0) return;
      tightened++;
      for (const leg of LEGS) {
        const is = limitsOn(after, leg);
        for (const [key, limit] of (is && limitsOn(before, leg)) ?? [])
          expect(is.get(key), key).toBeLessThanOrEqual(limit);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: sized(1000, 20_000) });
  expect(tightened).toBeGreaterThan(300);
});

test.each(['hourly', 'weekly', 'total'])(
  'raising or dropping the %s limit loosens, and the way back tightens',
  (name) => {
    const places = {
      limits: (windows) => ({ limits: xlm(windows) }),
      allowedDestinations: (windows) => ({
        allowedDestinations: [{ address: EXCHANGE, limits: xlm({ daily: '9', ...windows }) }],
      }),
    };
    for (const [field, policyWith] of Object.entries(places)) {
      const [strict, ...looser] = [{ [name]: '1' }, { [name]: '2' }, {}].map((windows) =>
        policySchema.parse(policyWith(windows)),
      );
      for (const loose of looser)
        expect([loosenedFields(strict, loose), loosenedFields(loose, strict)]).toEqual([[field], []]);
    }
  },
);
