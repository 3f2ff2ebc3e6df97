import type { Run } from './run.ts';
import { addTo, type Tally } from './world.ts';

const GROUPS = [
  'Runs',
  'Work',
  'Faults',
  'Crashes',
  'Locks',
  'Events',
  'Attempts',
  'Intents',
  'Paid',
  'Seeds that broke',
];
const MOST_SHOWN = 5;

export function addRun(totals: Tally, { tally, violations }: Run) {
  for (const [group, counts] of Object.entries(tally)) {
    for (const [name, count] of Object.entries(counts)) addTo(totals, group, name, count);
  }
  for (const name of new Set(violations.map(({ invariant }) => invariant)))
    addTo(totals, 'Seeds that broke', name);
}

export const describeFailure = ({ seed, violations, traceHash }: Run) =>
  [
    `Seed ${seed} failed (trace ${traceHash}).`,
    ...violations.slice(0, MOST_SHOWN).map(({ invariant, detail }) => `  ${invariant}: ${detail}`),
    `  Replay it with: npm run sim -- --seed ${seed} --trace`,
  ].join('\n');

export const describeTotals = (totals: Tally) =>
  GROUPS.filter((group) => group in totals)
    .flatMap((group) => [
      group,
      ...Object.entries(totals[group] ?? {})
        .toSorted(([a], [b]) => (a < b ? -1 : 1))
        .map(([name, count]) => `${String(count).padStart(9)}  ${name}`),
    ])
    .join('\n');
