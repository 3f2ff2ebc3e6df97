import type { Command } from 'commander';
import type { TopUp } from '../../client/index.ts';
import type { Session } from '../session.ts';
import { fields } from '../text.ts';

interface SetOptions {
  below: string;
  to?: string;
  from?: string;
  asset?: string;
  addPayee?: boolean;
}

export function addTopUpCommands(program: Command, session: Session): void {
  const topUp = program.command('top-up').description('keep an agent’s balance up, from another agent');
  const show = (view: TopUp): void =>
    session.show(
      view,
      fields({
        Agent: view.agentId,
        Asset: view.asset,
        'Low below': view.below,
        'Topped up to': view.to,
        From: view.from,
        'Last payment': view.lastIntentId,
        Blocked: view.error?.message,
      }),
    );

  topUp
    .command('set <agent>')
    .description('set its rule; without --from and --to, a low balance is only an event')
    .requiredOption('--below <amount>', 'a balance under this is low')
    .option('--to <amount>', 'the balance that a top-up restores')
    .option('--from <agent>', 'the agent that pays, under its own policy')
    .option('--asset <asset>', 'needed if its policy allows several')
    .option('--add-payee', 'also add this agent to the payees in the policy of --from')
    .action(async (id: string, { addPayee, asset: given, ...rule }: SetOptions) => {
      const { client } = session;
      let view = await client.topUps.set(id, { ...rule, asset: await session.asset(id, given) });
      if (addPayee && rule.from !== undefined) {
        const { allowPayees, holderOf } = await import('../agent-payees.ts');
        const effectiveAt = await allowPayees(client, rule.from, holderOf(await client.agents.get(id)));
        if (effectiveAt)
          session.tell(`The change to the payer’s policy is not in force until ${effectiveAt}.`);
        // Again, since a sweep may have found it blocked meanwhile.
        view = await client.topUps.set(id, { ...rule, asset: view.asset });
      }
      show(view);
      if (!addPayee && view.error?.code === 'not_a_payee')
        session.tell('To add it, run this again with --add-payee.');
    });

  topUp
    .command('show <agent>')
    .description('show its rule, and what keeps it from paying')
    .action(async (id: string) => show(await session.client.topUps.get(id)));

  topUp
    .command('remove <agent>')
    .description('remove its rule')
    .action(async (id: string) => {
      await session.client.topUps.remove(id);
      session.show({ agentId: id, removed: true }, [`${id} has no top-up now.`]);
    });
}
