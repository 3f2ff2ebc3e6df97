import type { Command } from 'commander';
import { waitFor } from '../../pipeline/wait.ts';
import { systemRuntime } from '../../core/runtime.ts';
import { CommandError, EXIT } from '../exit.ts';
import { INTENT_COLUMNS } from '../intent-text.ts';
import { type LimitOption, limitOption, type WaitOption, waitOption } from '../options.ts';
import type { Session } from '../session.ts';

async function hold(session: Session, reason: string | undefined, { wait }: WaitOption): Promise<void> {
  const { operator } = session.client;
  const engaged = await operator.setHold({ engaged: true, reason });
  if (engaged.liveEnvelopes > 0 && wait > 0)
    session.tell(`Held. Waiting for ${engaged.liveEnvelopes} live envelopes to end.`);
  const state = await waitFor(
    systemRuntime,
    wait,
    engaged,
    () => operator.hold(),
    (now) => !now.engaged || now.liveEnvelopes === 0,
  );
  if (!state.engaged) throw new CommandError('Someone released the hold meanwhile.');
  session.show(state, [
    `The pipeline is held, with ${state.queued} queued. "purser release" lets them go on.`,
    state.liveEnvelopes === 0
      ? 'No envelope is live.'
      : `${state.liveEnvelopes} envelopes are still live, and may land.`,
  ]);
  if (state.liveEnvelopes > 0) session.exitCode = EXIT.waiting;
}

export function addOperatorCommands(program: Command, session: Session): void {
  program
    .command('halt')
    .description('engage the kill switch: stop every agent’s payments')
    .argument('[reason]', 'goes on record')
    .action(async (reason: string | undefined) =>
      session.show(await session.client.operator.setKillSwitch({ engaged: true, reason }), [
        'The kill switch is engaged. A transaction that was already sent may still land.',
      ]),
    );

  program
    .command('resume')
    .description('release the kill switch')
    .action(async () => {
      const { operator } = session.client;
      session.show(await operator.setKillSwitch({ engaged: false }), ['The kill switch is released.']);
      if ((await operator.hold()).engaged) session.tell('The pipeline is still held. See "purser release".');
    });

  program
    .command('hold')
    .description('keep every intent queued, denying none, and wait until no envelope is live')
    .argument('[reason]', 'goes on record')
    .addOption(waitOption(120))
    .action((reason: string | undefined, options: WaitOption) => hold(session, reason, options));

  program
    .command('release')
    .description('release the hold')
    .action(async () => {
      const state = await session.client.operator.setHold({ engaged: false });
      session.show(state, [`The hold is released, with ${state.queued} queued.`]);
    });

  program
    .command('dead-letters')
    .description('list the intents whose retries are used up')
    .addOption(limitOption())
    .action(({ limit }: LimitOption) =>
      session.showList(session.client.operator.deadLetters(), limit, {
        ...INTENT_COLUMNS,
        why: (row) => row.error?.code,
      }),
    );
}
