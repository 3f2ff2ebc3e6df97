import { FEES, feesKeptBack } from '../../budgets/budget.ts';
import { taskIdOf } from '../../budgets/tasks.ts';
import { Refusal } from '../../core/refusal.ts';
import { personSigns, statusOf } from '../../db/agents.ts';
import { drawsNeedSignatures } from '../../kinds/approval.ts';
import { planOf } from '../../kinds/kinds.ts';
import { type Decision, denialSchema, type Rule } from '../../policy/decision.ts';
import { type Explained, outrightDenial, overLimit } from '../../policy/denial.ts';
import { evaluate, MINIMUM_FEE, reachesThreshold, type Ruling, type Usage } from '../../policy/evaluate.ts';
import { shortfallOf } from '../../policy/limits.ts';
import { type Bounds, type Draw, drawsOf } from '../../policy/scopes.ts';
import type { RowFault } from '../../wire/batches.ts';
import type { Caller } from '../caller.ts';
import { denialMessage } from '../denial-message.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { readBounds, weigh } from '../scopes.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { findRepeats, referenceFaults, siblingFaults, withReferences } from './repeats.ts';
import { type BatchRequest, type Resolved, type Row, totalsOfRows, without } from './rows.ts';

// Gate 2 for a whole batch, under the agent's lock, in a few statements however many rows it has.

export interface JudgedRow extends Row {
  draws: Draw[];
}

export interface Judged {
  /** Those that are not at fault. Together they would be admitted. */
  rows: JudgedRow[];
  faults: RowFault[];
  decision: Decision;
  /** Null if there are no faults. */
  refusal: Refusal | null;
}

function denied({ agent }: LockedAgent, index: number, { ruling, message }: Explained): RowFault {
  const { rule } = ruling;
  const detail = message ?? (rule ? denialMessage(agent, rule) : 'Denied.');
  return { index, code: 'policy_denied', detail, rule: rule ?? undefined, ...denialSchema.parse(ruling) };
}

/** What the policy and the task say of each row alone: its denial, or the rule by which it asks for a person. */
async function ruleOnEach(
  locked: LockedAgent,
  bounds: Bounds,
  rows: Row[],
  reserved = false,
): Promise<{ faults: RowFault[]; asks: Map<number, Rule | null> }> {
  const { agent, killSwitch } = locked;
  const usage: Record<string, Usage> = {};
  for (const asset of Object.keys(bounds.policy.limits))
    usage[asset] = { ...(await locked.budget(asset)), ...(reserved && { held: 0n }) };
  const fees = (await locked.budget(FEES)).spentToday + feesKeptBack(bounds.policy, bounds.tasks.length > 0);
  const facts = { killSwitch, agentActive: statusOf(agent) === 'active', capabilities: agent.capabilities };
  const asks = new Map<number, Rule | null>();
  const faults = rows.flatMap(({ index, intent }, before) => {
    const feesSpentToday = fees + BigInt(before) * MINIMUM_FEE;
    const ruling = evaluate(bounds.policy, intent, {
      ...facts,
      usage,
      feesSpentToday,
      untrustedSource: false,
    });
    if (ruling.result === 'requires_approval') asks.set(index, ruling.rule);
    const denial = outrightDenial(ruling, bounds, planOf(intent));
    return denial ? denied(locked, index, denial) : [];
  });
  return { faults, asks };
}

/** Admitted rows that today's policy would deny whatever the budgets hold. */
export const denialsNow = async (
  locked: LockedAgent,
  sender: Pick<Caller, 'keyId'>,
  rows: Row[],
): Promise<RowFault[]> =>
  (await ruleOnEach(locked, await readBounds(locked, taskIdOf(sender), false), rows, true)).faults;

/** The limit that the rows pass together, if any, and each row that has no room after those before it. */
async function weighAll(
  locked: LockedAgent,
  bounds: Bounds,
  rows: JudgedRow[],
): Promise<{ faults: RowFault[]; whole?: Explained }> {
  const { budgets, now } = locked;
  const legs = rows.flatMap(({ intent }) => planOf(intent).legs);
  const short = await weigh(locked, drawsOf(bounds, legs));
  if (!short) return { faults: [] };
  const taken = new Map<string, bigint>();
  const faults = rows.flatMap(({ index, draws }) => {
    const sums = draws.map((draw) => ({ ...draw, amount: draw.amount + (taken.get(draw.accountId) ?? 0n) }));
    const over = shortfallOf(sums, (draw) => budgets.accounts.meters(draw, now), now);
    if (!over) for (const { accountId, amount } of sums) taken.set(accountId, amount);
    if (!over) return [];
    const { ruling, message } = overLimit(over);
    return denied(locked, index, { ruling, message: `With the rows before it: ${message}` });
  });
  return { faults, whole: overLimit(short) };
}

async function reachesAThreshold({ locked, services }: UnitOfWork, rows: Row[]): Promise<boolean> {
  const totals = totalsOfRows(rows);
  const policy = await locked.policy();
  for (const [asset, total] of totals) {
    const limits = policy.limits[asset];
    if (limits && reachesThreshold(limits, total, await locked.budget(asset))) return true;
  }
  return drawsNeedSignatures(services.config.approvers, totals);
}

/** The gravest kind of fault gives its status. */
const STATUSES = {
  invalid_intent: 400,
  policy_denied: 403,
  duplicate_reference: 409,
  duplicate_payment: 409,
};

function refusalFor(faults: RowFault[], count: number, whole?: Explained): [Ruling, Refusal] | null {
  for (const [code, status] of Object.entries(STATUSES)) {
    const ofKind = faults.filter((fault) => fault.code === code);
    const first = ofKind.find(({ remaining }) => remaining === undefined) ?? ofKind[0];
    if (!first) continue;
    const overall = first.remaining === undefined ? undefined : whole;
    const rule = (first.rule as Rule | undefined) ?? null;
    const ruling = overall?.ruling ?? { result: 'deny', rule, ...denialSchema.parse(first) };
    const cause = overall ? `In all: ${overall.message}` : `payments.${first.index}: ${first.detail}`;
    const detail = `No row was admitted: ${faults.length} of ${count} ${faults.length === 1 ? 'is' : 'are'} at fault. ${cause}`;
    const extras = { rule: ruling.rule ?? undefined, ...denialSchema.parse(ruling), rows: faults };
    return [ruling, new Refusal(status, code, detail, extras)];
  }
  return null;
}

/** With `lock`, the rows' draws and references are still free when the caller takes them. */
export async function judgeBatch(
  unit: UnitOfWork,
  caller: Caller,
  { reference, refuseRepeats, payments }: BatchRequest,
  resolved: Resolved,
  lock: boolean,
): Promise<Judged> {
  const { locked } = unit;
  const { agent, tx, now } = locked;
  if (personSigns(agent)) {
    const detail =
      'A wallet or a device signs for this agent, one payment at a time, so it cannot send a batch.';
    throw new Refusal(409, 'person_signs', detail);
  }
  const bounds = await readBounds(locked, taskIdOf(caller), lock);
  const named =
    reference === undefined ? resolved.rows : await withReferences(locked, resolved.rows, reference);
  let rows = named.map((row) => ({ ...row, draws: drawsOf(bounds, planOf(row.intent).legs) }));
  let { faults } = resolved;
  function drop(found: RowFault[]): void {
    faults = faults.concat(found);
    rows = without(rows, found);
  }

  // Before the limits, against which a row that has been paid would count twice.
  drop(await referenceFaults(locked, caller, rows));
  if (refuseRepeats)
    drop(await findRepeats(tx, { agentId: agent.id, policy: bounds.policy, now, caller }, rows));
  const each = await ruleOnEach(locked, bounds, rows);
  drop(each.faults);
  // After the policy, so that an agent cannot probe for what others pay to a payee that it may not.
  drop(await siblingFaults(locked, rows, lock));
  const { faults: over, whole } = await weighAll(locked, bounds, rows);
  drop(over);

  faults = faults.toSorted((a, b) => a.index - b.index);
  const rule = (await reachesAThreshold(unit, rows))
    ? 'approval_threshold'
    : (rows.map(({ index }) => each.asks.get(index)).find(Boolean) ?? null);
  const passed: Ruling = { result: rule ? 'requires_approval' : 'allow', rule };
  const [ruling, refusal] = refusalFor(faults, payments.length, whole) ?? [passed, null];
  return { rows, faults, decision: { ...ruling, policyVersion: agent.policyVersion }, refusal };
}
