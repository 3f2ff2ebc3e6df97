import { assetsOf } from '../../lib/kinds/outflow.ts';

/** The engine's facts, from ones that give the same usage for every asset. */
export const factsFor = (intent, { spentToday, spentThisMonth, held, ...facts }) => ({
  ...facts,
  usage: Object.fromEntries(assetsOf(intent).map((asset) => [asset, { spentToday, spentThisMonth, held }])),
});
