import { CommandError, EXIT } from '../exit.ts';
import { inTurn } from '../in-turn.ts';
import type { YesOption } from '../options.ts';
import type { Session } from '../session.ts';
import { readFleet } from './file.ts';
import { KeysFile } from './keys-file.ts';
import { planAgents } from './plan-agents.ts';
import { planBudgets } from './plan-budgets.ts';
import { planWebhooks } from './plan-webhooks.ts';
import { type Change, type Part, planLines, waitingLines } from './plan.ts';
import { planTopUps } from './plan-top-ups.ts';

export interface ApplyOptions extends YesOption {
  check?: boolean;
  keysOut?: string;
}

/** A new agent waits for a few ledgers. */
const AGENTS_AT_ONCE = 20;

export async function apply(session: Session, path: string, options: ApplyOptions): Promise<void> {
  const fleet = await readFleet(path, session.network, session.host.env);
  const keys = options.keysOut === undefined ? undefined : await new KeysFile(options.keysOut).read();
  const planning = { client: session.client, fleet, keys, agents: new Map() };
  // Webhooks come first, so that they hear of the rest. A policy can name only a budget that exists.
  const [webhooks, budgets, agents, topUps] = [
    await planWebhooks(planning),
    await planBudgets(planning),
    await planAgents(planning),
    await planTopUps(planning),
  ];
  const parts = [webhooks, budgets, agents, topUps];
  const plan: Part = {
    changes: parts.flatMap(({ changes }) => changes),
    waiting: parts.flatMap(({ waiting }) => waiting),
    unlisted: parts.flatMap(({ unlisted }) => unlisted),
  };
  const changes = plan.changes.map(({ kind, name, action, lines }) => ({ kind, name, action, lines }));
  if (options.check || changes.length === 0) {
    if (changes.length > 0) session.exitCode = EXIT.failed;
    return session.show({ ...plan, changes, applied: false }, planLines(plan));
  }

  session.tell(planLines(plan));
  const creating = plan.changes.flatMap(({ debt }) => debt ?? []);
  if (creating.length > 0 && !keys)
    throw new CommandError(
      'Nothing was done: name a file for the new keys, with --keys-out FILE.',
      EXIT.usage,
    );
  await session.confirm('Apply it?', options.yes);
  if (creating.length > 0) await keys?.add({ creating });

  const waiting = new Map(plan.waiting.map((each) => [`${each.kind} ${each.name}`, each]));
  async function make(change: Change): Promise<void> {
    const { kind, name, action, at } = change;
    const { effectiveAt, note } = await change.make().catch((error: unknown) => {
      session.complain(fleet.source.mistake(at, 'was not finished. It is safe to run this again').message);
      throw error;
    });
    if (effectiveAt) waiting.set(`${kind} ${name}`, { kind, name, effectiveAt });
    session.tell(`${action === 'create' ? 'Created' : 'Changed'} ${kind} ${name}${note ? `: ${note}` : ''}`);
  }
  await inTurn([...webhooks.changes, ...budgets.changes], 1, make);
  // A funder must exist before those that it sponsors.
  const sponsored = new Set(fleet.agents.flatMap(({ name, fundedBy }) => (fundedBy ? name : [])));
  for (const last of [false, true])
    await inTurn(
      agents.changes.filter(({ name }) => sponsored.has(name) === last),
      AGENTS_AT_ONCE,
      make,
    );
  await inTurn(topUps.changes, 1, make);

  session.show({ ...plan, changes, waiting: [...waiting.values()], applied: true }, [
    ...waitingLines([...waiting.values()]),
    `Applied.${creating.length > 0 ? ` The new keys are in ${keys?.path}.` : ''}`,
  ]);
}
