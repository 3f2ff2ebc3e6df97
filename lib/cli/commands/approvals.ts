import { type Command, Option } from 'commander';
import type { Approval, Intent } from '../../client/index.ts';
import { isUncertain } from '../../core/forecast.ts';
import { APPROVAL_STATUSES } from '../../wire/approvals.ts';
import { describeBatch } from '../../wire/batches.ts';
import type { SigningOptions } from '../approval-signing.ts';
import { describeBatchApproval } from '../batch-text.ts';
import { CommandError, EXIT } from '../exit.ts';
import { describeIntent, shortAsset, summary } from '../intent-text.ts';
import { accountOption, type LimitOption, limitOption, type YesOption, yesOption } from '../options.ts';
import type { Session } from '../session.ts';
import { quoted } from '../text.ts';

const STATUSES = [...APPROVAL_STATUSES, 'all'] as const;

interface ListOptions extends LimitOption {
  status: (typeof STATUSES)[number];
  agent?: string;
  reference?: string;
}

const tally = ({ votes, required }: Approval): string =>
  `${votes.filter(({ decision }) => decision === 'approve').length} of ${required}`;

const standing = (approval: Approval): string[] => [
  `Approval ${approval.id} is ${approval.status}, with ${tally(approval)} votes.`,
  ...approval.votes.map(({ subject, decision, comment }) =>
    `  ${decision}: ${quoted(subject)} ${quoted(comment) ?? ''}`.trimEnd(),
  ),
  ...(approval.status === 'pending' ? [`It expires at ${approval.expiresAt}.`] : []),
];

async function read(
  { client }: Session,
  id: string,
): Promise<{ approval: Approval; intent: Intent | null; lines: string[] }> {
  const approval = await client.approvals.get(id);
  const intent = approval.batchId ? null : await client.intents.get(approval.intentId);
  const warnings = (approval.risks ?? []).map(({ message }) => `Warning: ${message}`);
  const reasons = (approval.reasons ?? []).map(({ message }) => `Why approval: ${message}`);
  return {
    approval,
    intent,
    lines: [
      ...(intent ? describeIntent(intent, approval.wouldFail) : describeBatchApproval(approval)),
      '',
      ...reasons,
      ...warnings,
      ...standing(approval),
    ],
  };
}

async function approve(
  session: Session,
  id: string,
  options: SigningOptions & YesOption & { hash?: string },
): Promise<void> {
  const { approval, intent, lines } = await read(session, id);
  session.tell(lines);
  if (approval.status !== 'pending') throw new CommandError('It can no longer be approved.');
  const { intentHash } = intent ?? approval;
  if (options.hash !== undefined && options.hash !== intentHash)
    throw new CommandError('Its hash is not the one given with --hash.');
  const signs = options.sign || options.ledger;
  if (approval.signatureRequired && !signs)
    throw new CommandError('This payment needs a signed approval. Add --ledger or --sign.', EXIT.usage);
  const doomed = approval.wouldFail && !isUncertain(approval.wouldFail);
  const question = doomed
    ? `${intent ? 'It would fail' : 'Not all of it would be paid'} now. Approve it all the same?`
    : 'Approve it?';
  await session.confirm(`${question} A payment cannot be undone.`, options.yes);
  const signature = signs
    ? await (await import('../approval-signing.ts')).signApproval(session, approval, intent, options)
    : undefined;
  const voted = await session.client.approvals.approve(id, { intentHash, signature });
  session.show(voted, standing(voted));
}

export function addApprovalCommands(program: Command, session: Session): void {
  const approvals = program
    .command('approvals')
    .description('review, approve and reject what waits for a person');

  approvals
    .command('list')
    .description('newest first')
    .addOption(new Option('--status <status>', 'only these').choices(STATUSES).default('pending'))
    .option('--agent <id>', 'only this agent’s')
    .option('--reference <text>', 'only those with this reference')
    .addOption(limitOption())
    .action(({ status, agent: agentId, reference, limit }: ListOptions) =>
      session.showList(
        session.client.approvals.list({ agentId, reference, status: status === 'all' ? undefined : status }),
        limit,
        {
          id: (row) => row.id,
          status: (row) => row.status,
          votes: tally,
          expires: (row) => row.expiresAt,
          intent: ({ intent: { type, ...content }, batch }) =>
            type === 'batch' ? batch && describeBatch(batch, shortAsset) : summary({ type, ...content }),
        },
      ),
    );

  approvals
    .command('show <id>')
    .description('show what would happen')
    .action(async (id: string) => {
      const { approval, lines } = await read(session, id);
      session.show(approval, lines);
    });

  approvals
    .command('approve <id>')
    .description('show what will happen, ask, then approve')
    .option('--hash <hash>', 'approve only the intent with this hash')
    .addOption(
      new Option('--sign', 'sign the approval with the key in PURSER_APPROVER_SECRET_KEY').conflicts(
        'ledger',
      ),
    )
    .option('--ledger', 'sign the approval on a Ledger device')
    .addOption(accountOption())
    .addOption(yesOption())
    .action((id: string, options: SigningOptions) => approve(session, id, options));

  approvals
    .command('reject <id>')
    .description('reject it')
    .option('--comment <text>', 'why')
    .action(async (id: string, vote: { comment?: string }) => {
      const voted = await session.client.approvals.reject(id, vote);
      session.show(voted, standing(voted));
    });
}
