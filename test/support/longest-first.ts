import { BaseSequencer } from 'vitest/node';

/** Vitest orders files by their last times, but a fresh clone has none. A long file that starts late ends alone. */
const LONGEST = [
  // It makes the synths that the AWS tests would otherwise wait for.
  'infra/template',
  'e2e/restore',
  'e2e/account-contract',
  'pipeline/drift-account-contract',
  'sim/sim',
  'e2e/aws-smallest',
  'web/money',
  'e2e/aws',
  'e2e/aws-faults',
  'e2e/x402-crash',
  'e2e/registry',
  'web/browser',
  'e2e/restore-kinds',
  'e2e/examples',
  'releases/old-process',
  'api/attacks',
  'api/approval-bounds',
  'pipeline/drift-many-agents',
  'pipeline/lying-server',
  'infra/restore',
  'e2e/docs',
  'e2e/upkeep',
  'pipeline/outcomes',
  'pipeline/drift-third-parties',
  'pipeline/channels',
  'e2e/chaos',
  'e2e/batch-chaos',
  'pipeline/packs',
  'pipeline/drift',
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
