import { readBalances } from '../custody/funds.ts';
import type { Services } from '../pipeline/services.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { BalanceView } from '../wire/funds.ts';

/** Null when the ledger does not answer: the button that pauses an agent must not depend on it. */
export const ifKnown = <Value>(read: Promise<Value>): Promise<Value | null> =>
  read.catch((error: unknown) => {
    if (error instanceof LedgerUnavailableError) return null;
    throw error;
  });

export const balancesIfKnown = (services: Services, agent: Agent): Promise<BalanceView[] | null> =>
  ifKnown(readBalances(services, agent));
