export const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
export const median = (values) => percentile(values, 0.5);
export const total = (counts) => [...counts.values()].reduce((sum, count) => sum + count, 0);
export const whole = (value) => Math.round(value).toLocaleString('en-US');
export const times = (ratio) => `${ratio >= 100 ? whole(ratio) : ratio.toFixed(2)}×`;

/** Runs each contender in turn, round after round, so that a slow spell hits them alike. Round 0 only warms up. */
export async function inTurns(rounds, contenders) {
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const [name, run] of Object.entries(contenders)) {
      const result = await run();
      if (round > 0) results[name].push(result);
    }
  }
  return Object.fromEntries(Object.entries(results).map(([name, values]) => [name, median(values)]));
}
