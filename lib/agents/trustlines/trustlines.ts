import { and, eq, inArray, type SQL, sql } from 'drizzle-orm';
import { PRACTICE_ISSUER, splitAsset, XLM } from '../../core/asset.ts';
import { isFinal } from '../../core/status.ts';
import { addressOf, personSigns, statusOf } from '../../db/agents.ts';
import { latestSystemIntent } from '../../db/intents.ts';
import { type Agent, agents } from '../../db/schema/agents.ts';
import { planOf } from '../../kinds/kinds.ts';
import { MAX_OPENED_TRUSTLINES, openTrustlines } from '../../kinds/open-trustlines.ts';
import type { LockedAgent } from '../../pipeline/locked-agent.ts';
import type { Services, WorkerServices } from '../../pipeline/services.ts';
import { submitSystemIntent } from '../../pipeline/system-intents.ts';
import { waitFor } from '../../pipeline/wait.ts';
import type { Policy } from '../../policy/schema.ts';
import { spendableXlm } from '../../stellar/spendable.ts';
import { wantedTrustlines } from './tables.ts';

/** Kept back for the fee, in stroops. */
const FEE_ROOM = 100_000n;

const rowsOf = (agentId: string, assets?: string[]): SQL | undefined =>
  and(eq(wantedTrustlines.agentId, agentId), assets && inArray(wantedTrustlines.asset, assets));

/** A condition on `agents`. */
export const WANTS_TRUSTLINES = sql`${agents.id} in (select agent_id from ${wantedTrustlines})`;

export const issuedAssets = ({ allowedAssets }: Policy): string[] =>
  allowedAssets.filter((asset) => asset !== XLM);

/** Call it before `next` is written. A person's account is theirs to change, and a contract needs no trustline. */
export async function wantTrustlines(locked: LockedAgent, next: Policy): Promise<void> {
  const { agent, tx, now } = locked;
  if (personSigns(agent) || agent.signer === 'contract') return;
  const [had, has] = [agent.policyVersion > 0 ? issuedAssets(await locked.policy()) : [], issuedAssets(next)];
  const lost = had.filter((asset) => !has.includes(asset));
  if (lost.length > 0) await tx.delete(wantedTrustlines).where(rowsOf(agent.id, lost));
  const gained = has
    .filter((asset) => !had.includes(asset))
    .map((asset) => ({ agentId: agent.id, asset, createdAt: now }));
  if (gained.length > 0) await tx.insert(wantedTrustlines).values(gained).onConflictDoNothing();
}

const issuerOf = (asset: string): string => splitAsset(asset).issuer ?? '';

/** Those whose issuer exists. One that is sure to fail would take the others with it. */
export async function withIssuers(
  { ledger, friendbot }: WorkerServices,
  assets: string[],
): Promise<string[]> {
  if (assets.length === 0) return [];
  const wanted = new Set(assets.map(issuerOf));
  const issuers = new Set((await ledger.accounts([...wanted], [])).accounts.keys());
  if (friendbot && !issuers.has(PRACTICE_ISSUER) && wanted.has(PRACTICE_ISSUER)) {
    await friendbot(PRACTICE_ISSUER);
    issuers.add(PRACTICE_ISSUER);
  }
  return assets.filter((asset) => issuers.has(issuerOf(asset)));
}

/** Asks for as many as the account, or its funder, has the reserve for. Returns those that it needs no longer. */
async function askFor(services: WorkerServices, agent: Agent, assets: string[]): Promise<string[]> {
  const { ledger, watch, log } = services;
  const address = addressOf(agent);
  const holder = agent.funderAddress ?? address;
  const { accounts, asOf } = await ledger.accounts([...new Set([address, holder])], assets);
  const account = accounts.get(address);
  if (!account) return [];
  const held = assets.filter((asset) => account.trustlines.has(asset) || issuerOf(asset) === address);
  const lacking = assets.filter((asset) => !held.includes(asset));
  if (lacking.length === 0) return held;

  const { baseReserve } = await watch.head();
  const room = Number((spendableXlm(accounts.get(holder) ?? account, baseReserve) - FEE_ROOM) / baseReserve);
  const ready = (await withIssuers(services, lacking)).slice(0, Math.min(room, MAX_OPENED_TRUSTLINES));
  if (ready.length > 0)
    await submitSystemIntent(
      services,
      agent.id,
      { type: openTrustlines.type, assets: ready },
      asOf ?? undefined,
    );
  else log.info('trustlines_wait', { agentId: agent.id, code: room > 0 ? 'no_issuer' : 'low_reserve' });
  return held;
}

/** Safe to repeat: the sweeper does, until nothing is wanted. */
export async function provideTrustlines(services: WorkerServices, agent: Agent): Promise<void> {
  const db = services.db.sql;
  if (statusOf(agent) !== 'active') return;
  const wanted = await db
    .select()
    .from(wantedTrustlines)
    .where(rowsOf(agent.id))
    .orderBy(wantedTrustlines.asset);
  if (wanted.length === 0) return;
  const last = await latestSystemIntent(db, agent.id, openTrustlines.type);
  if (last && !isFinal(last.status)) return;
  const isOpened = ({ asset, createdAt }: (typeof wanted)[number]): boolean =>
    last?.status === 'confirmed' && last.createdAt >= createdAt && planOf(last.intent).assets.includes(asset);
  const done = wanted.filter(isOpened).map(({ asset }) => asset);
  const rest = wanted.filter((row) => !isOpened(row)).map(({ asset }) => asset);
  if (rest.length > 0) done.push(...(await askFor(services, agent, rest)));
  await db.delete(wantedTrustlines).where(rowsOf(agent.id, done));
  await db.update(wantedTrustlines).set({ tried: true }).where(rowsOf(agent.id, rest));
}

/** Returns once the agent has the trustlines that it can get now, or the time is up. */
export async function awaitTrustlines(
  { db, runtime }: Services,
  agent: Agent,
  seconds: number,
): Promise<void> {
  async function isSettled(): Promise<boolean> {
    const wanted = await db.sql.select().from(wantedTrustlines).where(rowsOf(agent.id));
    if (wanted.length === 0) return true;
    if (wanted.some(({ tried }) => !tried)) return false;
    const last = await latestSystemIntent(db.sql, agent.id, openTrustlines.type);
    return !last || isFinal(last.status);
  }
  if (statusOf(agent) === 'active') await waitFor(runtime, seconds, await isSettled(), isSettled, Boolean);
}
