import { type Command, Option } from 'commander';
import {
  type Check,
  type Intent,
  type IntentInput,
  type PayLink,
  type Payment,
  PolicyDeniedError,
} from '../../client/index.ts';
import { isUncertain } from '../../core/forecast.ts';
import { patienceOf } from '../batch-outcome.ts';
import { parseArgument } from '../contract-arguments.ts';
import { EXIT } from '../exit.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import { evenIfLate, forecastText, showOutcome } from '../intent-text.ts';
import {
  type AgentOption,
  agentOption,
  memoTypeOption,
  type WaitOption,
  waitOption,
  yesOption,
} from '../options.ts';
import type { FileOptions } from '../payout/pay-file.ts';
import type { Session } from '../session.ts';
import { type TagOption, tagOption } from '../tags.ts';
import { fields } from '../text.ts';

export interface PaymentOptions {
  asset?: string;
  memo?: string;
  memoType: NonNullable<Payment['memo']>['type'];
  reason?: string;
  reference?: string;
  createAccount?: boolean;
  payWith?: string;
  max?: string;
}

interface SendOptions extends AgentOption, KeyOption, TagOption, WaitOption {
  check?: boolean;
}

type Notes = Pick<PaymentOptions, 'reason' | 'reference'>;

const DESTINATION = 'a payee’s name, or a G…, M… or C… address';

const withPaymentOptions = (command: Command): Command =>
  command
    .option('--asset <asset>', 'XLM, USDC, EURC or CODE:ISSUER (default: the agent’s only one, or XLM)')
    .option('--memo <value>', 'goes on the ledger')
    .addOption(memoTypeOption())
    .option('--pay-with <asset>', 'buy the amount on the market, with this asset')
    .option('--max <amount>', 'the most of that asset to spend')
    .option('--reason <text>', 'why, for people')
    .option('--create-account', 'create the destination if it is missing');

export const withPayment = (command: Command): Command =>
  withPaymentOptions(command.argument('<amount>', 'such as 12.5').argument('<destination>', DESTINATION));

/** The server refuses half a `payWith`, and names what is missing. */
function detailsOf(options: PaymentOptions): Omit<Payment, 'amount' | 'destination'> & { type: 'payment' } {
  const {
    asset,
    memoType: type,
    memo: value,
    reason,
    reference,
    createAccount,
    payWith: spent,
    max,
  } = options;
  const memo = value === undefined ? undefined : { type, value };
  const payWith = (spent ?? max) === undefined ? undefined : { asset: spent ?? '', max: max ?? '' };
  return { type: 'payment', asset, memo, reason, reference, createAccount, payWith };
}

export const paymentOf = (amount: string, destination: string, options: PaymentOptions): IntentInput => ({
  ...detailsOf(options),
  amount,
  destination,
});

const isLink = (text: string): boolean => /^\s*web\+stellar:/i.test(text);

const withSending = (command: Command): Command =>
  command
    .addOption(agentOption())
    .addOption(tagOption('for filters and reports'))
    .addOption(keyOption())
    .option('--check', 'print the policy’s decision and whether it would fail, and send nothing')
    .addOption(waitOption(60));

function showCheck(session: Session, check: Check): void {
  const { result, rule, message, wouldFail } = check;
  const denied = result === 'deny';
  if (denied) session.exitCode = EXIT.notPaid;
  else if (wouldFail) session.exitCode = isUncertain(wouldFail) ? EXIT.unreachable : EXIT.notPaid;
  const simulation = denied ? null : forecastText(wouldFail);
  session.show(check, fields({ Decision: result, Rule: rule, Why: message, Simulation: simulation }));
}

async function send(session: Session, given: IntentInput | PayLink, options: SendOptions): Promise<void> {
  const intent = { ...given, tags: options.tag };
  const { intents } = session.client;
  const agentId = await session.agentId(options.agent);
  if (options.check) return showCheck(session, await intents.check(agentId, intent));
  const { idempotencyKey } = keyed(session, options.idempotencyKey);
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
  withSending(
    withPaymentOptions(
      program
        .command('pay')
        .description('make a payment, or those of a spreadsheet, and wait for the outcome'),
    ),
  )
    .argument('[amount]', 'such as 12.5; or, alone, a web+stellar:pay link')
    .argument('[destination]', `${DESTINATION}; or a link that names no amount`)
    .option('--reference <text>', 'such as an invoice number, or a payout’s name; each is paid once')
    .optionsGroup('For a spreadsheet:')
    .addOption(
      new Option(
        '--file <csv>',
        'with destination and amount, and any of asset, memo, memo_type, reference and reason',
      ).conflicts(['memo', 'payWith', 'max', 'idempotencyKey']),
    )
    .addOption(new Option('--decimal-mark <mark>', 'says how to read 1,000').choices(['point', 'comma']))
    .option('--allow-repeats', 'also pay rows that are like a payment of the last 24 hours')
    .option('--results <csv>', 'where to write each row’s outcome (default: beside the file)')
    .addOption(yesOption())
    .action(
      async (
        first: string | undefined,
        second: string | undefined,
        options: PaymentOptions & SendOptions & Partial<FileOptions>,
        command: Command,
      ) => {
        const { file } = options;
        if (file !== undefined) {
          if (first !== undefined) return command.error('error: --file takes no amount or destination');
          const { payFile } = await import('../payout/pay-file.ts');
          return payFile(session, { ...options, file }, () => patienceOf(command));
        }
        if (first === undefined) return command.error("error: missing required argument 'amount'");
        const uri = second ?? first;
        if (isLink(uri))
          return send(session, { ...detailsOf(options), uri, amount: second && first }, options);
        if (second === undefined) return command.error("error: missing required argument 'destination'");
        options.agent = await session.agentId(options.agent);
        options.asset = await session.asset(options.agent, options.asset);
        return send(session, paymentOf(first, second, options), options);
      },
    );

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
