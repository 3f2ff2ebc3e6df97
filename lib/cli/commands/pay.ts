import { randomUUID } from 'node:crypto';
import { type Command, Option } from 'commander';
import {
  type Check,
  type Intent,
  type IntentInput,
  type Payment,
  PolicyDeniedError,
} from '../../client/index.ts';
import { isUncertain } from '../../core/forecast.ts';
import { parseArgument } from '../contract-arguments.ts';
import { EXIT } from '../exit.ts';
import { evenIfLate, forecastText, showOutcome } from '../intent-text.ts';
import { type AgentOption, agentOption, type WaitOption, waitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { fields } from '../text.ts';

export interface PaymentOptions {
  asset?: string;
  memo?: string;
  memoType: NonNullable<Payment['memo']>['type'];
  reason?: string;
  reference?: string;
  createAccount?: boolean;
}

interface SendOptions extends AgentOption, WaitOption {
  idempotencyKey?: string;
  check?: boolean;
}

type Notes = Pick<PaymentOptions, 'reason' | 'reference'>;

export const withPayment = (command: Command): Command =>
  command
    .argument('<amount>', 'such as 12.5')
    .argument('<destination>', 'a payee’s name, or a G…, M… or C… address')
    .option('--asset <asset>', 'XLM, USDC, EURC or CODE:ISSUER (default: the agent’s only one, or XLM)')
    .option('--memo <value>', 'goes on the ledger')
    .addOption(
      new Option('--memo-type <type>', 'the memo’s type')
        .choices(['text', 'id', 'hash', 'return'])
        .default('text'),
    )
    .option('--reason <text>', 'why, for people')
    .option('--create-account', 'create the destination if it is missing');

export function paymentOf(amount: string, destination: string, options: PaymentOptions): IntentInput {
  const { asset, memoType: type, memo: value, reason, reference, createAccount } = options;
  const memo = value === undefined ? undefined : { type, value };
  return { type: 'payment', amount, destination, asset, memo, reason, reference, createAccount };
}

const withSending = (command: Command): Command =>
  command
    .addOption(agentOption())
    .option('--idempotency-key <key>', 'a repeat with the same key is the same intent')
    .option('--check', 'print the policy’s decision and whether it would fail, and send nothing')
    .addOption(waitOption(60));

/** Told before sending, so that even a command that is killed can be repeated safely. */
export function announceKey(session: Session, given: string | undefined): string {
  if (given !== undefined) return given;
  const key = randomUUID();
  session.tell(`If this is interrupted, repeat it with --idempotency-key ${key}`);
  return key;
}

function showCheck(session: Session, check: Check): void {
  const { result, rule, message, wouldFail } = check;
  const denied = result === 'deny';
  if (denied) session.exitCode = EXIT.notPaid;
  else if (wouldFail) session.exitCode = isUncertain(wouldFail) ? EXIT.unreachable : EXIT.notPaid;
  const simulation = denied ? null : forecastText(wouldFail);
  session.show(check, fields({ Decision: result, Rule: rule, Why: message, Simulation: simulation }));
}

async function send(session: Session, intent: IntentInput, options: SendOptions): Promise<void> {
  const { intents } = session.client;
  const agentId = await session.agentId(options.agent);
  if (options.check) return showCheck(session, await intents.check(agentId, intent));
  const idempotencyKey = announceKey(session, options.idempotencyKey);
  const evenIfDenied = (error: unknown): Intent | Promise<Intent> =>
    error instanceof PolicyDeniedError && error.intentId ? intents.get(error.intentId) : evenIfLate(error);
  showOutcome(
    session,
    await intents
      .execute(agentId, intent, { idempotencyKey, timeoutMs: options.wait * 1000 })
      .catch(evenIfDenied),
  );
}

export function addPayCommands(program: Command, session: Session): void {
  withSending(withPayment(program.command('pay').description('make a payment, and wait for its outcome')))
    .option('--reference <text>', 'such as an invoice number; each is paid once')
    .action(async (amount: string, destination: string, options: PaymentOptions & SendOptions) => {
      options.agent = await session.agentId(options.agent);
      options.asset = await session.asset(options.agent, options.asset);
      return send(session, paymentOf(amount, destination, options), options);
    });

  withSending(program.command('call').description('call a contract, and wait for the outcome'))
    .argument('<contract>', 'its C… address')
    .argument('<function>', 'its name')
    .argument(
      '[arguments...]',
      'each TYPE:VALUE, such as i128:42, address:G… or symbol:usd; JSON for a vec or a map',
    )
    .option('--reason <text>', 'why, for people')
    .option('--reference <text>', 'such as an order number; each is used once')
    .action((contractId: string, name: string, args: string[], options: SendOptions & Notes) => {
      const { reason, reference } = options;
      const call = { contractId, function: name, args: args.map(parseArgument), reason, reference };
      return send(session, { ...call, type: 'contract_call' }, options);
    });

  withSending(program.command('trustline').description('let an agent hold an asset'))
    .argument('<asset>', 'USDC, EURC or CODE:ISSUER')
    .option('--limit <amount>', 'the most to hold; 0 removes the trustline')
    .action((asset: string, options: SendOptions & { limit?: string }) =>
      send(session, { type: 'trustline', asset, limit: options.limit }, options),
    );
}
