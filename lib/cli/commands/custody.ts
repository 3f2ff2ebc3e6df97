import type { Command } from 'commander';
import { CommandError } from '../exit.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import { evenIfLate, showOutcome } from '../intent-text.ts';
import {
  type AgentOption,
  agentOption,
  type WaitOption,
  waitOption,
  type YesOption,
  yesOption,
} from '../options.ts';
import type { Session } from '../session.ts';
import { indent, quoted } from '../text.ts';

type SendOptions = KeyOption & WaitOption;

const withSending = (command: Command): Command => command.addOption(keyOption()).addOption(waitOption(60));

const sending = (session: Session, options: SendOptions): { idempotencyKey: string; timeoutMs: number } => ({
  ...keyed(session, options.idempotencyKey),
  timeoutMs: options.wait * 1000,
});

async function close(session: Session, id: string, options: SendOptions & YesOption): Promise<void> {
  const { agents, intents } = session.client;
  const agent = await agents.get(id);
  if (agent.status !== 'deactivated')
    throw new CommandError(`Deactivate the agent first: purser agents deactivate ${id}`);
  const balances = await agents.balances(id);
  session.tell([
    `${quoted(agent.name)} holds${balances.length > 0 ? ':' : ' nothing.'}`,
    ...indent(balances.map(({ balance, asset }) => `${balance} ${asset}`)),
  ]);
  await session.confirm('Send all of it to the treasury, and remove the account for good?', options.yes);
  showOutcome(session, await intents.close(id, sending(session, options)).catch(evenIfLate));
}

export function addCustodyCommands(program: Command, session: Session): void {
  withSending(
    program.command('withdraw').description('send an agent’s funds to the treasury, whatever its limits'),
  )
    .argument('<amount>', 'such as 12.5')
    .option('--asset <asset>', 'XLM, USDC, EURC or CODE:ISSUER', 'XLM')
    .addOption(agentOption())
    .action(async (amount: string, options: SendOptions & AgentOption & { asset: string }) => {
      const agentId = await session.agentId(options.agent);
      if ((await session.client.agents.get(agentId)).signer === 'contract')
        session.tell(
          'This draws only on the agent’s fee account. For its account contract, see "purser contracts".',
        );
      const sent = session.client.intents.withdraw(
        agentId,
        { asset: options.asset, amount },
        sending(session, options),
      );
      showOutcome(session, await sent.catch(evenIfLate));
    });

  withSending(
    program
      .command('close')
      .description('empty a deactivated agent’s account into the treasury, and remove it'),
  )
    .argument('<agent>', 'its name or id')
    .addOption(yesOption())
    .action((id: string, options: SendOptions & YesOption) => close(session, id, options));
}
