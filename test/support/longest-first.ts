import { BaseSequencer } from 'vitest/node';

/** Vitest orders files by their last times, but a fresh clone has none. A long file that starts late ends alone. */
const LONGEST = [
  'sim/sim',
  'e2e/aws',
  'e2e/restore',
  'e2e/account-contract',
  'e2e/aws-faults',
  'pipeline/drift-account-contract',
  'e2e/registry',
  'web/browser',
  'e2e/docs',
  'e2e/chaos',
  'e2e/x402-crash',
];

const rank = ({ moduleId }) => {
  const index = LONGEST.findIndex((name) => moduleId.endsWith(`/test/${name}.test.ts`));
  return index === -1 ? LONGEST.length : index;
};

export class LongestFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}
