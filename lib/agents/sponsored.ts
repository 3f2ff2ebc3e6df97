import { and, desc, eq, sql } from 'drizzle-orm';
import { formatAmount } from '../core/amount.ts';
import { Refusal } from '../core/refusal.ts';
import { addressOf, findAgent, statusOf } from '../db/agents.ts';
import { addSeconds, type Sql } from '../db/database.ts';
import { IS_SYSTEM_INTENT } from '../db/kinds.ts';
import { readPolicy } from '../db/policies.ts';
import type { Agent } from '../db/schema/agents.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { MAX_OPENED_TRUSTLINES } from '../kinds/open-trustlines.ts';
import { ACCOUNT_RESERVES } from '../kinds/partner.ts';
import { sponsorship } from '../kinds/sponsorship.ts';
import type { Services, WorkerServices } from '../pipeline/services.ts';
import { standsInTheWay, submitUnless } from '../pipeline/system-intents.ts';
import type { Policy } from '../policy/schema.ts';
import { spendableXlm } from '../stellar/spendable.ts';
import { issuedAssets, withIssuers } from './trustlines/trustlines.ts';

/** The funder's XLM is looked at before each try, so a want of it need not be waited out. */
const RETRY_SECONDS = 30;

/** Null if the funder can hold the reserves for an account with this many trustlines, and pay a fee. */
async function shortage(services: Services, funder: Agent, trustlines: number): Promise<string | null> {
  const { ledger, watch, config } = services;
  const address = addressOf(funder);
  const [{ baseReserve }, { accounts }] = await Promise.all([watch.head(), ledger.accounts([address], [])]);
  const account = accounts.get(address);
  const entries = BigInt(trustlines + Number(config.pins.recovery !== null));
  const needed = (ACCOUNT_RESERVES + entries) * baseReserve + config.maxFee;
  const spendable = account ? spendableXlm(account, baseReserve) : 0n;
  return spendable >= needed
    ? null
    : `needs ${formatAmount(needed)} XLM to spare for this agent, and has ${formatAmount(spendable)}. Send more to ${address}.`;
}

/** Refuses at once what could only wait for ever. */
export async function assertCanFund(services: Services, funder: Agent, policy: Policy): Promise<void> {
  if (funder.signer !== 'managed' || funder.fundedBy !== null)
    throw new Refusal(
      409,
      'not_a_funder',
      'fundedBy: must be a "managed" agent that is not sponsored itself.',
    );
  if (statusOf(funder) !== 'active')
    throw new Refusal(409, 'not_a_funder', `fundedBy: must be active, and is ${statusOf(funder)}.`);
  const short = await shortage(services, funder, issuedAssets(policy).length);
  if (short) throw new Refusal(409, 'funder_cannot_pay', `fundedBy: ${short}`);
}

/** The funder's latest intent to create this agent's account. */
async function latestSponsorship(
  db: Sql,
  funderId: string,
  agentId: string,
): Promise<StoredIntent | undefined> {
  const forAgent = and(eq(intents.agentId, funderId), IS_SYSTEM_INTENT, sql`intent ->> 'agent' = ${agentId}`);
  return (await db.select().from(intents).where(forAgent).orderBy(desc(intents.serial)).limit(1))[0];
}

/** For an agent whose account is not on the ledger as of `asOf`. Safe to repeat. */
export async function askFunder(services: WorkerServices, agent: Agent, asOf: number): Promise<void> {
  const { db, config, log } = services;
  const funder = agent.fundedBy === null ? undefined : await findAgent(db.sql, agent.fundedBy);
  if (!funder) return;
  const assets = (await withIssuers(services, issuedAssets(await readPolicy(db.sql, agent)))).slice(
    0,
    MAX_OPENED_TRUSTLINES,
  );
  if (await shortage(services, funder, assets.length))
    return log.info('sponsorship_waits', { agentId: agent.id, code: 'low_reserve' });
  const { recovery } = config.pins;
  const intent = {
    type: sponsorship.type,
    agent: agent.id,
    address: addressOf(agent),
    assets,
    ...(recovery && { signer: recovery }),
  };
  await submitUnless(services, funder.id, intent, async ({ tx, now }) => {
    const last = await latestSponsorship(tx, funder.id, agent.id);
    return last?.status === 'failed' && last.error?.code === 'insufficient_balance'
      ? addSeconds(last.updatedAt, RETRY_SECONDS) > now
      : standsInTheWay(last, intent, now, asOf);
  });
}
