import { and, eq, sql } from 'drizzle-orm';
import { XLM } from '../core/asset.ts';
import { MAX_CLOSED_ASSETS } from '../kinds/close.ts';
import type { SystemIntent } from '../kinds/schema.ts';
import { treasuryOf } from '../kinds/pins.ts';
import { Refusal } from '../core/refusal.ts';
import { addressOf, personSigns } from '../db/agents.ts';
import { findByIdempotencyKey } from '../db/intents.ts';
import { type Agent, policies } from '../db/schema/agents.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { assertClosable } from './closable.ts';
import { hasOtherOwners } from '../agents/owners.ts';
import { TransactionPipeline } from '../pipeline/pipeline.ts';
import type { Services } from '../pipeline/services.ts';
import type { Caller } from '../pipeline/caller.ts';

// An owner's ways to get an agent's money back.

interface Request {
  caller: Caller;
  idempotencyKey?: string | undefined;
}

/** No header can hold a line break, so an agent cannot take its owner's key first. */
const ownKey = ({ idempotencyKey }: Request): string | undefined =>
  idempotencyKey && `custody\n${idempotencyKey}`;

function submit(
  services: Services,
  agent: Agent,
  request: Request,
  intent: SystemIntent,
): Promise<StoredIntent> {
  const job = { kind: 'system', agentId: agent.id, caller: request.caller, intent } as const;
  return new TransactionPipeline(services).execute({ ...job, idempotencyKey: ownKey(request) });
}

async function treasuryFor({ db, config }: Services, { ownerId, address }: Agent): Promise<string> {
  const treasury = treasuryOf(config.pins, ownerId);
  const isBare = typeof config.pins.treasury === 'string';
  if (treasury === null || (isBare && (await hasOtherOwners(db.sql, ownerId)))) {
    const cure = `Its operator can add ${ownerId}=ADDRESS to TREASURY_ADDRESS: a bare address serves only a sole owner.`;
    throw new Refusal(409, 'no_treasury', `This deployment pins no treasury for this owner. ${cure}`);
  }
  if (address === null) throw new Refusal(409, 'no_account', 'This agent has no account.');
  return treasury;
}

export async function withdraw(
  services: Services,
  agent: Agent,
  request: Request,
  { asset, amount }: { asset: string; amount: string },
): Promise<StoredIntent> {
  return submit(services, agent, request, {
    type: 'withdrawal',
    destination: await treasuryFor(services, agent),
    asset,
    amount,
  });
}

/** RPC lists no trustlines, and must be asked about each that the agent may have. */
async function trustlinesOf({ db, ledger }: Services, agent: Agent): Promise<string[]> {
  const everTrusted = await db.sql
    .selectDistinct({ asset: sql<string>`intent ->> 'asset'` })
    .from(intents)
    .where(
      and(
        eq(intents.agentId, agent.id),
        eq(intents.status, 'confirmed'),
        sql`intent ->> 'type' = 'trustline'`,
      ),
    );
  const everAllowed = await db.sql
    .selectDistinct({ asset: sql<string>`jsonb_array_elements_text(policy -> 'allowedAssets')` })
    .from(policies)
    .where(eq(policies.agentId, agent.id));
  const candidates = new Set([...everTrusted, ...everAllowed].map(({ asset }) => asset));
  candidates.delete(XLM);
  const { accounts } = await ledger.accounts([addressOf(agent)], [...candidates]);
  const account = accounts.get(addressOf(agent));
  if (!account)
    throw new Refusal(
      409,
      'no_account',
      'The agent’s account is not on the ledger. It may be closed already.',
    );
  if (account.sponsoring > 0)
    throw new Refusal(
      409,
      'is_funder',
      'This account holds reserves for others. Close the agents that it funds first.',
    );
  return [...account.trustlines.keys()].toSorted();
}

/** One transaction, so the account is either whole or gone. */
export async function closeAccount(
  services: Services,
  agent: Agent,
  request: Request,
): Promise<StoredIntent> {
  const destination = await treasuryFor(services, agent);
  if (personSigns(agent))
    throw new Refusal(409, 'own_wallet', 'This account is a person’s own. Close it in their wallet.');
  if (agent.standing !== 'deactivated')
    throw new Refusal(409, 'not_deactivated', 'Deactivate the agent first.');
  const key = ownKey(request);
  const earlier = key && (await findByIdempotencyKey(services.db.sql, agent.id, key));
  if (earlier && earlier.intent.type === 'close') return earlier;

  const assets = await trustlinesOf(services, agent);
  await assertClosable(services, agent);
  if (assets.length > MAX_CLOSED_ASSETS)
    throw new Refusal(
      409,
      'too_many_assets',
      `An account with over ${MAX_CLOSED_ASSETS} trustlines needs "purser recover".`,
    );
  return submit(services, agent, request, { type: 'close', destination, assets });
}
