import { expect } from 'vitest';
import { oldestFirst, verifyChain } from '../../lib/cli/audit/chain.ts';

/** As `purser audit verify --head` does. `activity` is the client's list. */
export async function expectChainFrom(activity, oldHead) {
  const lines = [];
  for await (const record of oldestFirst(activity)) lines.push(JSON.stringify(record));
  expect((await verifyChain(lines, oldHead, () => {})).broken).toBeNull();
}
