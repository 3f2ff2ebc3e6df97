import { type Command, Option } from 'commander';
import type { NewKey, Revocation } from '../../client/index.ts';
import { KEY_ROLES } from '../../wire/keys.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import { type LimitOption, limitOption, wholeNumber } from '../options.ts';
import type { Session } from '../session.ts';
import { fields, quoted } from '../text.ts';

export const newKeyLines = (apiKey: string): string[] => [
  '',
  'Its key, which is shown only this once:',
  `  ${apiKey}`,
];

const revocationLines = (revocation: Revocation): string[] => [
  ...revocation.cancelledIntents.map((id) => `Cancelled intent ${id}.`),
  ...revocation.cancelledSchedules.map((id) => `Cancelled schedule ${id}.`),
  ...revocation.withdrawnVotes.map((id) => `Withdrew its vote on ${id}.`),
  ...(revocation.unfinishedIntents > 0
    ? [`Unfinished intents: ${revocation.unfinishedIntents}. One with a live envelope may still be paid.`]
    : []),
];

export function addKeyCommands(program: Command, session: Session): void {
  const keys = program
    .command('keys')
    .description('issue, rotate and revoke the keys of agents, approvers and auditors');

  keys
    .command('list')
    .description('those that have not been revoked')
    .addOption(limitOption())
    .action(({ limit }: LimitOption) =>
      session.showList(session.client.keys.list(), limit, {
        id: (row) => row.id,
        role: (row) => row.role,
        expires: (row) => row.expiresAt,
        agents: (row) => row.agentIds.join(',') || 'all',
        subject: (row) => row.subject,
      }),
    );

  keys
    .command('create')
    .description('issue a key, and show it once')
    .argument('<subject>', 'who will hold it')
    .addOption(new Option('--role <role>', 'what it may do').choices(KEY_ROLES).makeOptionMandatory())
    .option('-a, --agent <ids...>', 'the agents that it is for; an auditor reads all')
    .option('--expires <time>', 'such as 2030-01-31T00:00:00Z')
    .addOption(keyOption())
    .action(
      async (
        subject: string,
        {
          role,
          agent,
          expires,
          idempotencyKey,
        }: Pick<NewKey, 'role'> & KeyOption & { agent?: string[]; expires?: string },
      ) => {
        const agentIds = agent ?? (role === 'auditor' ? [] : [await session.agentId(undefined)]);
        const key = await session.client.keys.create(
          { subject, role, agentIds, expiresAt: expires },
          keyed(session, idempotencyKey),
        );
        const lines = fields({
          Id: key.id,
          Role: role,
          Subject: quoted(key.subject),
          Expires: key.expiresAt,
        });
        session.show(key, [...lines, ...newKeyLines(key.apiKey)]);
      },
    );

  keys
    .command('rotate <id>')
    .description('replace a key, keeping its waiting intents, its schedules and its votes')
    .option(
      '--grace <seconds>',
      'how long the old key goes on working (default: an hour)',
      wholeNumber(0, 30 * 86_400),
    )
    .option('--expires <time>', 'for the new key (default: as the old one)')
    .addOption(keyOption())
    .action(
      async (
        id: string,
        { grace, expires, idempotencyKey }: KeyOption & { grace?: number; expires?: string },
      ) => {
        const key = await session.client.keys.rotate(
          id,
          { graceSeconds: grace, expiresAt: expires },
          keyed(session, idempotencyKey),
        );
        const lines = fields({
          Id: key.id,
          Subject: quoted(key.subject),
          Expires: key.expiresAt,
          'Old key ends': key.oldKeyExpiresAt,
        });
        session.show(key, [...lines, ...newKeyLines(key.apiKey)]);
      },
    );

  keys
    .command('revoke <id>')
    .description('revoke a key, with its waiting intents, its schedules and its votes')
    .action(async (id: string) => {
      const revocation = await session.client.keys.revoke(id);
      session.show({ id, revoked: true, ...revocation }, [`Revoked ${id}.`, ...revocationLines(revocation)]);
    });
}
