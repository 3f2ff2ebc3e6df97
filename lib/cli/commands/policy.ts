import type { Command } from 'commander';
import { ApiError, type Policy, type PolicyChange, type Replay } from '../../client/index.ts';
import { CommandError } from '../exit.ts';
import { summary } from '../intent-text.ts';
import { type AgentOption, agentOption, type YesOption, yesOption } from '../options.ts';
import { type Difference, difference, differenceLines } from '../policy-diff.ts';
import type { Session } from '../session.ts';
import { indent, table } from '../text.ts';

interface Review {
  agentId: string;
  draft: Policy;
  /** Null `replay` means that the draft is the policy in force. */
  result: Difference & { version: number; replay: Replay | null };
  lines: string[];
}

const decisionText = ({ result, rule }: Replay['data'][number]['was']): string =>
  rule ? `${result} (${rule})` : result;

function replayLines({ replayed, truncated, changed, data }: Replay): string[] {
  const heading = `It would decide ${changed} of ${truncated ? 'the last ' : ''}${replayed} past intents otherwise than the policy in force.`;
  if (changed === 0) return [heading];
  const rows = table(data, {
    created: (row) => row.createdAt,
    'in force': (row) => decisionText(row.inForce),
    draft: (row) => decisionText(row.would),
    intent: (row) => summary(row.intent),
  });
  return [
    heading,
    ...indent(rows),
    ...(changed > data.length ? [`  and ${changed - data.length} older ones`] : []),
  ];
}

async function review(session: Session, file: string, agent: string | undefined): Promise<Review> {
  const draft = await (await import('../files.ts')).readPolicyFile(file, session.network);
  const agentId = await session.agentId(agent);
  const { policy, version } = await session.client.policies.get(agentId);
  await mentionPending(session, agentId);
  const changes = difference(policy, draft);
  const changed = differenceLines(changes);
  const replay = changed.length > 0 ? await session.client.policies.replay(agentId, draft) : null;
  const lines = replay
    ? [
        `Changes to version ${version} of the policy of ${agentId}:`,
        ...indent(changed),
        '',
        ...replayLines(replay),
      ]
    : [`No change: this is version ${version} of the policy of ${agentId}.`];
  return { agentId, draft, result: { version, ...changes, replay }, lines };
}

const waitLine = ({ id, loosens, effectiveAt }: PolicyChange): string =>
  `${id} loosens ${loosens.join(', ')}, and waits until ${effectiveAt}. To stop it: purser policy cancel ${id}`;

export async function mentionPending(session: Session, agentId: string): Promise<void> {
  session.tell((await session.client.policies.pending(agentId)).map(waitLine));
}

async function showPending(session: Session, agentId: string): Promise<void> {
  const { policies, agents } = session.client;
  const pending = await policies.pending(agentId);
  const { policy } = await policies.get(agentId);
  const { capabilities } = await agents.get(agentId);
  const lines = pending.flatMap((change) => {
    const changes = change.policy
      ? difference(policy, change.policy)
      : difference({ capabilities }, { capabilities: change.capabilities });
    return [waitLine(change), ...indent([`asked for by ${change.requestedBy}`, ...differenceLines(changes)])];
  });
  session.show(pending, lines.length > 0 ? lines : ['None.']);
}

function explainConflict(error: unknown): never {
  if (!(error instanceof ApiError && error.status === 412)) throw error;
  throw new CommandError(
    'Someone changed the policy meanwhile, so nothing was applied. Run this again to see the new difference.',
  );
}

export function addPolicyCommands(program: Command, session: Session): void {
  const policy = program.command('policy').description('show, compare and apply an agent’s policy');

  policy
    .command('show')
    .description('print it as a file that apply takes')
    .addOption(agentOption())
    .action(async ({ agent }: AgentOption) => {
      const agentId = await session.agentId(agent);
      const current = await session.client.policies.get(agentId);
      await mentionPending(session, agentId);
      // In double quotes, the terminal's escapes for hidden characters are YAML's too.
      const yaml = (await import('yaml')).stringify(current.policy, {
        defaultStringType: 'QUOTE_DOUBLE',
        defaultKeyType: 'PLAIN',
        doubleQuotedAsJSON: true,
      });
      session.show(current.policy, [`# version ${current.version}`, ...yaml.trimEnd().split('\n')]);
    });

  policy
    .command('diff <file>')
    .description('show what a JSON or YAML file would change, and replay history against it')
    .addOption(agentOption())
    .action(async (file: string, { agent }: AgentOption) => {
      const { result, lines } = await review(session, file, agent);
      session.show(result, lines);
    });

  policy
    .command('apply <file>')
    .description('show the same, ask, then replace the policy')
    .addOption(agentOption())
    .addOption(yesOption())
    .action(async (file: string, { agent, yes }: AgentOption & YesOption) => {
      const { agentId, draft, result, lines } = await review(session, file, agent);
      if (!result.replay) return session.show(result, lines);
      session.tell(lines);
      await session.confirm(
        'Apply it? It binds waiting intents too, and cancels any change that waits.',
        yes,
      );
      const { version, pending } = await session.client.policies
        .replace(agentId, draft, { ifVersion: result.version })
        .catch(explainConflict);
      const waits = pending ? ['None of this change is in force yet.', waitLine(pending)] : [];
      session.show({ ...result, version, pending }, [`Version ${version} is in force.`, ...waits]);
    });

  policy
    .command('pending')
    .description('show the loosening changes that wait')
    .addOption(agentOption())
    .action(async ({ agent }: AgentOption) => showPending(session, await session.agentId(agent)));

  policy
    .command('cancel <id>')
    .description('cancel one of them')
    .action(async (id: string) => {
      await session.client.policies.cancel(id);
      session.show({ id, cancelled: true }, [`Cancelled ${id}.`]);
    });
}
