import { planOf } from '../../lib/kinds/kinds.ts';
import { INTENT_TYPES } from '../../lib/kinds/schema.ts';

export const CALM = {
  killSwitch: false,
  agentActive: true,
  capabilities: INTENT_TYPES,
  spentToday: 0n,
  spentThisMonth: 0n,
  held: 0n,
  feesSpentToday: 0n,
  untrustedSource: false,
};

/** The engine's facts, from ones that give the same usage for every asset. */
export const factsFor = (intent, { spentToday, spentThisMonth, held, ...facts }) => ({
  ...facts,
  usage: Object.fromEntries(
    planOf(intent).assets.map((asset) => [asset, { spentToday, spentThisMonth, held }]),
  ),
});
