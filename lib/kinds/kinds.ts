import type { Tags } from '../core/tags.ts';
import type { AgentKind, Kind, SystemKind } from './kind.ts';
import { completePlan, type Plan } from './plan.ts';
import type { AgentIntent, IntentRequest, PolicyIntent, SystemIntent } from './schema.ts';
import { AGENT_KINDS, SYSTEM_KINDS } from './table.ts';
import { inFull, type Words } from './words.ts';

// All that the rest of Purser asks about an intent. Nothing outside this folder asks for its kind.

export const agentKinds: readonly AgentKind<PolicyIntent, IntentRequest>[] = AGENT_KINDS;
export const systemKinds: readonly SystemKind<SystemIntent>[] = SYSTEM_KINDS;
export const allKinds: readonly Kind<AgentIntent>[] = [...agentKinds, ...systemKinds];

function find<Found extends { type: string }>(kinds: readonly Found[], type: string): Found {
  const kind = kinds.find((each) => each.type === type);
  if (!kind) throw new TypeError(`This release knows no intent of the type ${type}.`);
  return kind;
}

export const kindOfRequest = ({ type }: { type: IntentRequest['type'] }): (typeof agentKinds)[number] =>
  find(agentKinds, type);

/** For a request or a record, which has no plan. */
export const isSystemIntent = (intent: { type: string }): intent is SystemIntent =>
  systemKinds.some(({ type }) => type === intent.type);

/** A newer server may tell a client of a kind that it has no plan for. */
export const isKnownIntent = (intent: { type: string }): intent is AgentIntent =>
  allKinds.some(({ type }) => type === intent.type);

const plans = new WeakMap<AgentIntent, Plan>();

/** An intent never changes, so its plan is worked out once. */
export function planOf(intent: AgentIntent): Plan {
  let plan = plans.get(intent);
  if (!plan) {
    plan = completePlan(find(allKinds, intent.type).plan(intent), isSystemIntent(intent));
    plans.set(intent, plan);
  }
  return plan;
}

export const nameOf = ({ type }: AgentIntent): string => find(allKinds, type).name;

export const wordsOf = (intent: AgentIntent): Words => find(allKinds, intent.type).words(intent);

export const summarise = (intent: AgentIntent, name = inFull): string => wordsOf(intent).summary(name);

/** What its sender said of an intent. A system intent has no notes. */
export const notesOf = (intent: {
  type: string;
  reason?: string | undefined;
  reference?: string | undefined;
  tags?: Tags | undefined;
}): { reason: string | undefined; reference: string | undefined; tags: Tags | undefined } => ({
  reason: intent.reason,
  reference: intent.reference,
  tags: intent.tags,
});
