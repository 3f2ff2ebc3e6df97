import { planOf } from '../../lib/kinds/kinds.ts';

/** The engine's facts, from ones that give the same usage for every asset. */
export const factsFor = (intent, { spentToday, spentThisMonth, held, ...facts }) => ({
  ...facts,
  usage: Object.fromEntries(
    planOf(intent).assets.map((asset) => [asset, { spentToday, spentThisMonth, held }]),
  ),
});
