import { Command, CommanderError } from 'commander';
import {
  ApiError,
  PaidRequestError,
  PolicyDeniedError,
  PurserError,
  UnknownOutcomeError,
  UnreachableError,
  X402Error,
} from '../client/index.ts';
import { isNotSetUp } from '../client/transport.ts';
import { SettingError } from '../hosts/settings/read.ts';
import { resolveAgentNames } from './agent-names.ts';
import { addAgentCommands } from './commands/agents.ts';
import { addApplyCommand } from './commands/apply.ts';
import { addApprovalCommands } from './commands/approvals.ts';
import { addAuditCommands } from './commands/audit.ts';
import { addDeploymentCommands } from './commands/deployment.ts';
import { addBatchCommands } from './commands/batches.ts';
import { addBudgetCommands } from './commands/budgets.ts';
import { addBuyCommand } from './commands/buy.ts';
import { addTaskCommands } from './commands/tasks.ts';
import { addDoctorCommand } from './commands/doctor.ts';
import { addFaucetCommand } from './commands/faucet.ts';
import { addFundCommands } from './commands/funds.ts';
import { addInstructionCommands } from './commands/instructions.ts';
import { addIntentCommands } from './commands/intents.ts';
import { addKeyCommands } from './commands/keys.ts';
import { addLaneCommands } from './commands/lanes.ts';
import { addOperatorCommands } from './commands/operator.ts';
import { addPayCommands } from './commands/pay.ts';
import { addPeopleCommands } from './commands/people.ts';
import { addPolicyCommands } from './commands/policy.ts';
import { addStatementCommand } from './commands/statement.ts';
import { addCustodyCommands } from './commands/custody.ts';
import { addContractCommands } from './commands/contracts.ts';
import { addReconcileCommand } from './commands/reconcile.ts';
import { addRecoverCommand } from './commands/recover.ts';
import { addReportCommands } from './commands/reports.ts';
import { addScheduleCommands } from './commands/schedules.ts';
import { addTopUpCommands } from './commands/top-ups.ts';
import { addServerCommands } from './commands/servers.ts';
import { addSignCommand } from './commands/sign.ts';
import { addWebhookCommands } from './commands/webhooks.ts';
import { CommandError, EXIT, EXIT_HELP } from './exit.ts';
import { addHelpNotes } from './help.ts';
import { type Host, Session } from './session.ts';

const GROUPS = {
  'Run:': [addServerCommands, addFaucetCommand],
  'Spend:': [
    addPayCommands,
    addBatchCommands,
    addBuyCommand,
    addInstructionCommands,
    addScheduleCommands,
    addTaskCommands,
    addIntentCommands,
    addFundCommands,
  ],
  'Oversee:': [
    addAgentCommands,
    addPolicyCommands,
    addApplyCommand,
    addBudgetCommands,
    addApprovalCommands,
    addSignCommand,
    addKeyCommands,
    addPeopleCommands,
    addWebhookCommands,
    addStatementCommand,
    addReportCommands,
    addTopUpCommands,
    addCustodyCommands,
    addContractCommands,
    addAuditCommands,
  ],
  'Operate:': [
    addOperatorCommands,
    addLaneCommands,
    addReconcileCommand,
    addRecoverCommand,
    addDoctorCommand,
  ],
  'On AWS:': [addDeploymentCommands],
};

const SETTINGS_HELP = `
The server is PURSER_URL (default http://127.0.0.1:8787). The key is PURSER_API_KEY,
or else is in ~/.config/purser/credentials.json, which must have mode 0600.`;

export function createProgram(session: Session): Command {
  const { stdout, stderr } = session.host;
  const program = new Command('purser')
    .description('A wallet that lets AI agents spend on Stellar without holding a key.')
    .option('--json', 'print the result as JSON')
    .on('option:json', () => (session.json = true))
    .addHelpText('after', `${SETTINGS_HELP}\n${EXIT_HELP}`)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
      outputError: (text) => session.complain(text.trim().replaceAll('\n', ' ')),
    })
    .hook('preAction', (_, command) => resolveAgentNames(session, command))
    .exitOverride();
  for (const [heading, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program, session);
  }
  addHelpNotes(program);
  return program;
}

function exitCodeOf(error: unknown): number {
  if (error instanceof CommandError) return error.exitCode;
  if (error instanceof UnknownOutcomeError) return EXIT.unknownOutcome;
  if (error instanceof UnreachableError) return EXIT.unreachable;
  if (error instanceof PaidRequestError) return EXIT.unknownOutcome;
  if (error instanceof PolicyDeniedError || error instanceof X402Error) return EXIT.notPaid;
  if (!(error instanceof ApiError)) return EXIT.failed;
  if (error.status >= 500 && !isNotSetUp(error)) return EXIT.unreachable;
  return error.status === 401 || error.status === 403 ? EXIT.notAllowed : EXIT.failed;
}

/** A failed query's own message lists its parameters, so of an unexpected error only the innermost cause is told. */
function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return 'Something went wrong.';
  if (error instanceof ApiError && error.status === 401)
    return 'Purser does not accept this key, or needs one. Set PURSER_API_KEY.';
  if (error instanceof ApiError && error.code === 'forbidden')
    return `${error.message} "purser doctor" shows which key is in use, and its role.`;
  if (error instanceof ApiError && error.intentId)
    return `${error.message} See: purser intents show ${error.intentId}`;
  return error instanceof PurserError || !(error.cause instanceof Error)
    ? error.message
    : messageOf(error.cause);
}

/** Runs one command, and returns its exit code. */
export async function run(args: readonly string[], host: Host): Promise<number> {
  const session = new Session(host);
  try {
    await createProgram(session).parseAsync(args, { from: 'user' });
    return session.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    // It never quotes a value, and the name of a secret setting would itself be redacted.
    if (error instanceof SettingError) session.tell(error.message);
    else session.complain(messageOf(error));
    if (error instanceof ApiError)
      session.show({ error: { code: error.code, intentId: error.intentId } }, []);
    if (error instanceof UnknownOutcomeError)
      session.show({ error: { code: 'unknown_outcome', idempotencyKey: error.idempotencyKey } }, []);
    return exitCodeOf(error);
  }
}
