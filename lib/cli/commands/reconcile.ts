import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { AgentReport } from '../../client/index.ts';
import { CommandError, EXIT } from '../exit.ts';
import { type WaitOption, waitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { table } from '../text.ts';

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5000;

async function runToEnd(session: Session, seconds: number): Promise<AgentReport[]> {
  const deadline = Date.now() + seconds * 1000;
  const reports: AgentReport[] = [];
  let told: string | undefined;
  let pauseMs = FIRST_PAUSE_MS;
  for (let cursor: string | undefined; ;) {
    const { data, nextCursor, waitingFor } = await session.client.books.reconcile(cursor);
    reports.push(...data);
    if (nextCursor === null) return reports;
    if (Date.now() >= deadline)
      throw new CommandError(`Not finished: run it again. ${waitingFor ?? ''}`.trim(), EXIT.waiting);
    cursor = nextCursor;
    if (waitingFor === null) continue;
    pauseMs = waitingFor === told ? Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
    if (waitingFor !== told) session.tell(`Waiting. ${(told = waitingFor)}`);
    await sleep(pauseMs);
  }
}

function forgottenText({ agentId, forgotten, latestForgotten }: AgentReport): string[] {
  if (forgotten === 0) return [];
  return [
    '',
    `${agentId} has no intent for these (${latestForgotten.length} of ${forgotten}; its statement has them all). Check that each was yours:`,
    ...table(latestForgotten, {
      time: (row) => row.time,
      transaction: (row) => row.txHash ?? 'a gap in the history',
      paid: ({ debits }) =>
        debits
          .map(({ amount, asset, counterparty }) => `${amount} ${asset} to ${counterparty ?? 'someone'}`)
          .join(', ') || null,
    }),
  ];
}

export function addReconcileCommand(program: Command, session: Session): void {
  const reconcile = program
    .command('reconcile')
    .description(
      'after a restore, wait until the database has caught up with the ledger, and show what is left',
    )
    .addOption(waitOption(3600))
    .action(async ({ wait }: WaitOption) => {
      const reports = await runToEnd(session, wait);
      const parked = reports.some((report) => report.parked + report.unpaid > 0);
      const stuck = reports.filter((report) => report.waitingFor !== null);
      if (stuck.length > 0) session.exitCode = EXIT.waiting;
      session.show(reports, [
        ...table(reports, {
          agent: (row) => row.agentId,
          settled: (row) => row.settled,
          unpaid: (row) => row.unpaid,
          parked: (row) => row.parked,
          forgotten: (row) => row.forgotten,
          'runs skipped': (row) => row.skippedSchedules,
        }),
        ...reports.flatMap(forgottenText),
        '',
        ...(parked
          ? [
              '"purser dead-letters" lists what waits for a decision. Cancel what should not be paid: "purser reconcile resume" sends on the rest of the unpaid.',
            ]
          : []),
        ...stuck.map(({ agentId, waitingFor }) => `${agentId} stays held. ${waitingFor}`),
        `${stuck.length > 0 ? 'The others are reconciled' : 'Reconciled'}. Repeat the pauses, policy changes and revocations made after the backup, then run "purser release".`,
      ]);
    });

  reconcile
    .command('resume')
    .description('retry every intent that a restore left unpaid; cancel those that should not be paid first')
    .action(async () => {
      const ids: string[] = [];
      for await (const { id, error } of session.client.operator.deadLetters())
        if (error?.code === 'restored') ids.push(id);
      for (const id of ids) await session.client.intents.retry(id);
      session.show(ids, [`Intents queued again: ${ids.length}.`]);
    });

  reconcile
    .command('match <intent> <transaction>')
    .description('say which transaction a parked intent was')
    .action(async (intentId: string, txHash: string) => {
      const intent = await session.client.books.match(intentId, txHash);
      session.show(intent, [`${intent.id} is ${intent.status}.`]);
    });
}
