import { and, desc, eq, sql } from 'drizzle-orm';
import { XLM } from '../../core/asset.ts';
import { planOf } from '../../kinds/kinds.ts';
import { type Memo, memoKey } from '../../core/memo.ts';
import { REPEAT, type UntrustedValue } from '../../core/status.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { STORED_LEGS } from '../../db/kinds.ts';
import { argumentAddresses } from '../../policy/call-arguments.ts';
import { payeesOf } from '../../policy/payees.ts';
import type { Sql } from '../../db/database.ts';
import { readPolicy } from '../../db/policies.ts';
import { type Agent, agents } from '../../db/schema/agents.ts';
import { CONFIRMED, intents } from '../../db/schema/intents.ts';
import { addressesLookAlike, assetImitates } from './lookalike.ts';
import { inScope, type Scope } from '../../db/scope.ts';

/** `known` is null where only the policy holds the original, since no page may quote the policy. `about` names the address or asset, where an intent has several. */
export type Risk = { about?: string | undefined } & (
  | { kind: 'lookalike_address'; known: string | null }
  | { kind: 'lookalike_asset'; known: string | null }
  | { kind: 'outside_text'; values: UntrustedValue[] }
  | { kind: 'repeat' }
  | { kind: 'first_payment' }
  | { kind: 'new_memo' }
);

/** What the ledger has lately confirmed for the agents that the viewer may see. */
export interface History {
  /** By destination, the memos that its payments bore. */
  paid: Map<string, Set<string>>;
  assets: string[];
}

/** Each agent gets an equal share, so that a busy one cannot push out what the others have paid. */
const HISTORY_LENGTH = 10_000;

/** By confirmed intents alone, so that a flood of denied intents costs nothing and hides nothing. */
export async function readHistory(db: Sql, scope: Scope): Promise<History> {
  const share = Math.ceil(HISTORY_LENGTH / Math.max(1, await db.$count(agents, inScope(scope))));
  const landed = db
    .select({ outflows: sql`${STORED_LEGS}`.as('outflows') })
    .from(intents)
    .where(and(eq(intents.agentId, agents.id), CONFIRMED))
    .orderBy(desc(intents.updatedAt))
    .limit(share)
    .as('landed');
  const found = await db
    .selectDistinct({
      destination: sql<string | null>`outflow->>'destination'`,
      memo: sql<Memo | null>`outflow->'memo'`,
      // A trustline moves nothing, and vouches for no issuer.
      asset: sql<string | null>`case when outflow->>'amount' is not null then outflow->>'asset' end`,
    })
    .from(agents)
    .crossJoinLateral(landed)
    .crossJoinLateral(sql`jsonb_array_elements(outflows) outflow`)
    .where(inScope(scope));
  const paid: History['paid'] = new Map();
  for (const { destination, memo } of found) {
    if (destination !== null)
      paid.set(destination, (paid.get(destination) ?? new Set<string>()).add(memoKey(memo)));
  }
  return { paid, assets: [...new Set(found.flatMap(({ asset }) => asset ?? []))] };
}

/** The policy outranks history, where a forgery that was paid once would pass for the original. */
function original(
  candidate: string,
  seen: string[],
  inPolicy: string[],
  resembles: (known: string) => boolean,
): { known: string | null } | null {
  const named = inPolicy.filter(resembles);
  // Of two that the policy names, nothing says which is the true one.
  if (inPolicy.includes(candidate)) return named.length > 0 ? { known: null } : null;
  if (named.length > 0) return { known: named.find((each) => seen.includes(each)) ?? null };
  const known = seen.find(resembles);
  return known === undefined ? null : { known };
}

export interface Proposal {
  agent: Agent;
  intent: AgentIntent;
  untrustedValues: UntrustedValue[] | null;
}

/** What an approver should look at twice, gravest first. */
export async function findRisks(
  db: Sql,
  history: History,
  { agent, intent, untrustedValues }: Proposal,
): Promise<Risk[]> {
  const { system, legs, call, assets } = planOf(intent);
  if (system) return [];
  const policy = await readPolicy(db, agent);
  const risks: Risk[] = [];
  const about = (name: string): string | undefined => (legs.length > 1 ? name : undefined);
  const memos = new Map(legs.filter(({ kind }) => kind !== 'burn').map(({ to, memo }) => [to, memo]));

  const payees = payeesOf(policy).map(({ address }) => address);
  const named = call ? argumentAddresses(call) : [];
  for (const destination of new Set([...memos.keys(), ...named])) {
    const imitated = original(destination, [...history.paid.keys()], payees, (known) =>
      addressesLookAlike(destination, known),
    );
    const which = memos.has(destination) ? about(destination) : destination;
    if (imitated) risks.push({ kind: 'lookalike_address', about: which, ...imitated });
  }

  for (const asset of assets) {
    const copied = assetImitates(asset, XLM)
      ? { known: XLM }
      : original(asset, history.assets, policy.allowedAssets, (known) => assetImitates(asset, known));
    if (copied) risks.push({ kind: 'lookalike_asset', about: about(asset), ...copied });
  }

  if (untrustedValues) {
    const values = untrustedValues.filter(({ field }) => field !== REPEAT.field);
    const repeats = values.length < untrustedValues.length;
    if (values.length > 0 || !repeats) risks.push({ kind: 'outside_text', values });
    if (repeats) risks.push({ kind: 'repeat' });
  }

  for (const [destination, memo] of memos) {
    const earlier = history.paid.get(destination);
    if (!earlier) risks.push({ kind: 'first_payment', about: about(destination) });
    // At an exchange the memo says whose account is credited, so a new or a missing one is a new payee.
    else if (!earlier.has(memoKey(memo))) risks.push({ kind: 'new_memo', about: about(destination) });
  }
  return risks;
}
