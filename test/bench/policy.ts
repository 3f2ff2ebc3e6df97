import { createHash } from 'node:crypto';
import { StrKey } from '@stellar/stellar-sdk/base';
import { resolvedIntentSchema } from '../../lib/kinds/schema.ts';
import { evaluate } from '../../lib/policy/evaluate.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { cedarContext, cedarEngine } from '../policy/cedar-rules.ts';
import { factsFor } from '../policy/facts.ts';
import { inTurns, times, whole } from './figures.ts';

const CASES = 1000;
const FACTS = {
  killSwitch: false,
  agentActive: true,
  capabilities: ['payment'],
  spentToday: 0n,
  spentThisMonth: 0n,
  held: 0n,
  feesSpentToday: 0n,
  untrustedSource: false,
};

const address = (n) => StrKey.encodeEd25519PublicKey(createHash('sha256').update(String(n)).digest());

function perSecond(ms, batch, decide) {
  const started = performance.now();
  let count = 0;
  while (performance.now() - started < ms)
    for (const end = count + batch; count < end; count++) decide(count % CASES);
  return (count * 1000) / (performance.now() - started);
}

/** Payments spread over the whole list; some need approval, and one in ten is to a stranger. */
function contenders(payees, ms) {
  const policy = policySchema.parse({
    allowedDestinations: Array.from({ length: payees }, (_, n) => address(n)),
  });
  const intents = Array.from({ length: CASES }, (_, n) =>
    resolvedIntentSchema.parse({
      type: 'payment',
      asset: 'XLM',
      amount: `${1 + (n % 60)}.25`,
      destination: address(n % 10 === 0 ? -n - 1 : (n * 7919) % payees),
    }),
  );
  const cedar = cedarEngine(policy, `payees-${payees}`);
  const contexts = intents.map((intent) => cedarContext(intent, FACTS));
  const facts = factsFor(intents[0], FACTS);
  const verdicts = [];
  return {
    [`ours ${payees}`]: () =>
      perSecond(ms, CASES, (n) => (verdicts[n] = evaluate(policy, intents[n], facts))),
    [`cedar ${payees}`]: () =>
      perSecond(ms, 1, (n) => {
        if (cedar(contexts[n]).rule !== verdicts[n].rule) throw new Error('The two engines disagree.');
      }),
  };
}

export async function benchPolicy({ tiny }) {
  const ms = tiny ? 100 : 300;
  const rate = await inTurns(tiny ? 1 : 5, { ...contenders(10, ms), ...contenders(10_000, ms) });
  const flatness = rate['ours 10000'] / rate['ours 10'];
  return [
    ...[10, 10_000].map((payees) => {
      const [ours, cedar] = [rate[`ours ${payees}`], rate[`cedar ${payees}`]];
      return {
        measure: `Policy decisions a second, ${whole(payees)} payees`,
        result: whole(ours),
        baseline: `Cedar: ${whole(cedar)}`,
        target: '≥ 10×',
        met: ours >= 10 * cedar,
      };
    }),
    {
      measure: 'The second of those over the first',
      result: times(flatness),
      baseline: `Cedar: ${(rate['cedar 10000'] / rate['cedar 10']).toPrecision(2)}×`,
      target: '≥ 0.8×',
      met: flatness >= 0.8,
    },
  ];
}
