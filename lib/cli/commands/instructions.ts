import { basename } from 'node:path';
import type { Command } from 'commander';
import { type Instruction, type Intent, UnknownOutcomeError } from '../../client/index.ts';
import { EXIT } from '../exit.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import { evenIfLate, exitCodeOf, INTENT_COLUMNS } from '../intent-text.ts';
import { type AgentOption, agentOption, type WaitOption, waitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { fields, indent, quoted, table } from '../text.ts';

type SendOptions = AgentOption & KeyOption & WaitOption & { context?: string[] };

/** Waiting outranks not paid, so that no script sends again what may yet pay. */
function exitCodeOfAll({ status }: Instruction, intents: Intent[]): number {
  if (status === 'planning') return EXIT.waiting;
  return Math.max(
    status === 'failed' || intents.length === 0 ? EXIT.notPaid : EXIT.ok,
    ...intents.map(exitCodeOf),
  );
}

async function showOutcome(session: Session, id: string, seconds: number): Promise<void> {
  const { client } = session;
  const deadline = Date.now() + seconds * 1000;
  const timeLeft = (): { timeoutMs: number } => ({ timeoutMs: deadline - Date.now() });
  const instruction = await client.instructions.wait(id, timeLeft());
  const intents = await Promise.all(
    instruction.intentIds.map((each) => client.intents.wait(each, timeLeft()).catch(evenIfLate)),
  );
  const { status, error, message } = instruction;
  session.show({ ...instruction, intents }, [
    ...fields({ Instruction: id, Status: status, Error: error?.message, 'The model says': quoted(message) }),
    'Intents:',
    ...indent(table(intents, INTENT_COLUMNS)),
  ]);
  session.exitCode = exitCodeOfAll(instruction, intents);
}

export function addInstructionCommands(program: Command, session: Session): void {
  const instructions = program
    .command('instructions')
    .description('have a model turn plain language into payments');

  instructions
    .command('send <text>')
    .description('send one, and wait for its intents')
    .addOption(agentOption())
    .option('--context <files...>', 'outside text, such as an invoice; it is not trusted')
    .addOption(keyOption())
    .addOption(waitOption(120))
    .action(async (instruction: string, options: SendOptions) => {
      const { readText } = await import('../files.ts');
      const context = await Promise.all(
        (options.context ?? []).map(async (file) => ({ source: basename(file), text: await readText(file) })),
      );
      const agentId = await session.agentId(options.agent);
      const { idempotencyKey } = keyed(session, options.idempotencyKey);
      const { id } = await session.client.instructions.submit(
        agentId,
        { instruction, context },
        { idempotencyKey },
      );
      await showOutcome(session, id, options.wait).catch((error: unknown) => {
        throw new UnknownOutcomeError(idempotencyKey, error);
      });
    });

  instructions
    .command('show <id>')
    .description('show what became of one')
    .addOption(waitOption(0))
    .action((id: string, { wait }: WaitOption) => showOutcome(session, id, wait));

  instructions
    .command('behind <intent>')
    .description('show the text that a model proposed an intent from')
    .action(async (intentId: string) => {
      const source = await session.client.instructions.behind(intentId);
      const block = (heading: string, text: string): string[] => [
        heading,
        ...text.split('\n').map((line) => `  | ${line}`),
      ];
      session.show(source, [
        ...block('Instruction:', source.instruction),
        ...source.context.flatMap((item) => block(`Outside text, from ${quoted(item.source)}:`, item.text)),
      ]);
    });
}
