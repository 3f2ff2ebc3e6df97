import type { Command } from 'commander';
import type { InvitationLink, NewPerson, Person } from '../../client/index.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import { type LimitOption, limitOption } from '../options.ts';
import type { Session } from '../session.ts';

const linkLines = ({ url, expiresAt }: InvitationLink): string[] => [
  `Send them this link, and nobody else. It works once, until ${expiresAt}:`,
  `  ${url}`,
];

const waysIn = ({ oidcSubject, wallet, passkeys, invitationExpiresAt }: Person): string =>
  [
    oidcSubject && 'oidc',
    wallet && 'wallet',
    passkeys.length > 0 && 'passkey',
    invitationExpiresAt && 'invited',
  ]
    .filter(Boolean)
    .join(',');

function addSessionCommands(program: Command, session: Session): void {
  const sessions = program.command('sessions').description('list and end sign-ins');

  sessions
    .command('list')
    .description('those that are live')
    .addOption(limitOption())
    .action(({ limit }: LimitOption) =>
      session.showList(session.client.sessions.list(), limit, {
        id: (row) => row.id,
        role: (row) => row.role,
        method: (row) => row.method,
        expires: (row) => row.expiresAt,
        subject: (row) => row.subject,
      }),
    );

  sessions
    .command('end <id>')
    .description('end one')
    .action(async (id: string) => {
      await session.client.sessions.end(id);
      session.show({ id, ended: true }, [`Ended ${id}.`]);
    });
}

export function addPeopleCommands(program: Command, session: Session): void {
  const people = program.command('people').description('invite and remove approvers who sign in');

  people
    .command('list')
    .description('newest first')
    .addOption(limitOption())
    .action(({ limit }: LimitOption) =>
      session.showList(session.client.people.list(), limit, {
        id: (row) => row.id,
        'signs in': waysIn,
        agents: (row) => row.agentIds.join(','),
        subject: (row) => row.subject,
      }),
    );

  people
    .command('add <subject>')
    .description('add one; with no wallet and no OIDC subject, they get a link to enrol a passkey')
    .option('-a, --agent <ids...>', 'the agents that they approve for')
    .option('--wallet <address>', 'the account that they sign in with')
    .option('--oidc-subject <sub>', 'the "sub" of their tokens')
    .addOption(keyOption())
    .action(
      async (
        subject: string,
        {
          agent,
          idempotencyKey,
          ...identity
        }: Pick<NewPerson, 'wallet' | 'oidcSubject'> & KeyOption & { agent?: string[] },
      ) => {
        const agentIds = agent ?? [await session.agentId(undefined)];
        const person = await session.client.people.add(
          { subject, agentIds, ...identity },
          keyed(session, idempotencyKey),
        );
        session.show(person, [
          `Added ${person.id}.`,
          ...(person.invitation ? linkLines(person.invitation) : []),
        ]);
      },
    );

  people
    .command('update <id>')
    .description('replace the agents that they approve for')
    .requiredOption('-a, --agent <ids...>', 'all of them')
    .action(async (id: string, { agent }: { agent: string[] }) => {
      const person = await session.client.people.update(id, { agentIds: agent });
      session.show(person, [`${id} approves for ${person.agentIds.join(', ')}.`]);
    });

  people
    .command('invite <id>')
    .description('make a new link, in place of any unused one')
    .addOption(keyOption())
    .action(async (id: string, { idempotencyKey }: KeyOption) => {
      const link = await session.client.people.invite(id, keyed(session, idempotencyKey));
      session.show(link, linkLines(link));
    });

  people
    .command('remove <id>')
    .description('remove one, with their sessions and their votes')
    .action(async (id: string) => {
      await session.client.people.remove(id);
      session.show({ id, removed: true }, [`Removed ${id}.`]);
    });

  addSessionCommands(program, session);
}
