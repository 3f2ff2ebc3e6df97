import { type Intent, WaitTimeoutError } from '../client/index.ts';
import { type AuthorisedCall, type Call, describeCall } from '../kinds/calls.ts';
import { isUncertain } from '../core/forecast.ts';
import { isKnownIntent, planOf, summarise, wordsOf } from '../kinds/kinds.ts';
import { type Failure, isFinal, REPEAT } from '../core/status.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { Invoke } from '../kinds/plan.ts';
import { describeLeg } from '../kinds/words.ts';
import { EXIT } from './exit.ts';
import type { Session } from './session.ts';
import { tagsText } from './tags.ts';
import { type Columns, fields, indent, quoted } from './text.ts';

type Content = Intent['intent'];

export const shortAsset = (asset: string): string => asset.replace(/:(\w{4})\w+(\w{4})$/, ':$1…$2');

/** For a table. The issuer is cut short, so nobody is asked to decide on this alone. */
export function summary(content: Content): string {
  const named = { ...content, destination: quoted(content.payee) ?? content.destination };
  return isKnownIntent(named) ? summarise(named, shortAsset) : content.type;
}

const callLine = (call: Call): string => `${call.contractId} ${describeCall(call)}`;

const treeLines = (calls: AuthorisedCall[]): string[] =>
  indent(calls.flatMap((call) => [callLine(call), ...treeLines(call.calls)]));

/** What the fields below do not show. */
function legLines(intent: AgentIntent): string[] {
  const { legs, call } = planOf(intent);
  if (legs.length === 0) return call ? ['Purser found no transfer, allowance or burn in this call.', ''] : [];
  if (wordsOf(intent).to && legs.length === 1) return [];
  return [`This ${call ? 'call' : 'intent'} authorises:`, ...indent(legs.map((leg) => describeLeg(leg))), ''];
}

const callLines = (call: Invoke): string[] => [
  '',
  'The call, whose names and text prove nothing:',
  ...indent([callLine(call)]),
  ...(call.authorises.length > 0 ? ['The agent’s signature covers:', ...treeLines(call.authorises)] : []),
];

export const INTENT_COLUMNS: Columns<Intent> = {
  id: (row) => row.id,
  created: (row) => row.createdAt,
  status: (row) => row.status,
  why: (row) =>
    (row.status === 'denied' ? null : row.error?.code) ?? row.decision.rule ?? row.waitingFor?.code,
  intent: (row) => summary(row.intent),
};

export function forecastText(wouldFail: Failure | null): string {
  if (!wouldFail) return 'passes now';
  const { code, message } = wouldFail;
  return isUncertain(wouldFail) ? `unknown (${code}): ${message}` : `would fail now (${code}): ${message}`;
}

const duration = (ms: number): string =>
  ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;

const timingsText = (timings: Intent['timings'] = {}): string | null =>
  Object.entries(timings)
    .map(([stage, ms]) => `${stage} ${duration(ms)}`)
    .join(', ') || null;

/** What will happen, kept apart from what the agent says. `wouldFail` is newer than the stored simulation. */
export function describeIntent(record: Intent, wouldFail?: Failure | null): string[] {
  const { intent, decision, simulation, error, untrustedValues = [] } = record;
  const says = fields({
    Reason: quoted(intent.reason),
    Reference: quoted(intent.reference),
    Tags: quoted(tagsText(intent.tags)),
  });
  const content = intent as AgentIntent;
  const { call, system } = planOf(content);
  return [
    ...legLines(content),
    ...fields({
      Intent: record.id,
      Status: record.status,
      Now: record.waitingFor?.message,
      Agent: record.agentId,
      Type: intent.type,
      Does: system ? summarise(content) : null,
      Amount: intent.amount,
      Asset: intent.asset,
      'Paid with': intent.payWith && `at most ${intent.payWith.max} ${intent.payWith.asset}`,
      Path: intent.payWith?.path.join(', ') || null,
      Cost: record.cost,
      Limit: intent.limit,
      Trustlines: intent.assets?.join(', ') || null,
      Contract: intent.contractId,
      From: intent.account,
      To: intent.destination && intent.destination + (intent.createAccount ? ' (created if missing)' : ''),
      Payee: quoted(intent.payee),
      Memo: intent.memo && `${intent.memo.type} ${quoted(intent.memo.value)}`,
      Policy: decision.rule ? `${decision.result}, by the rule ${decision.rule}` : decision.result,
      Simulation:
        wouldFail === undefined
          ? simulation && `${simulation.ok ? 'passed' : 'failed'} against ledger ${simulation.ledger}`
          : forecastText(wouldFail),
      Fee: record.fee ? `${record.fee} XLM` : simulation && `about ${simulation.fee} XLM`,
      Approval: record.approvalId,
      Hash: record.intentHash,
      Transaction: record.txHash,
      Header: record.paymentHeader && 'issued, and not yet settled by the seller (--json prints it)',
      Ledger: record.ledger,
      Took: timingsText(record.timings),
      Request: record.requestId,
      Error: error && `${error.code}: ${error.message}`,
    }),
    ...(simulation?.warnings ?? []).map(({ message }) => `Warning: ${message}`),
    ...untrustedValues.map(({ field }) =>
      field === REPEAT.field
        ? 'Warning: it repeats a recent payment.'
        : `Warning: the instruction does not give the ${field}.`,
    ),
    ...(untrustedValues.length > 0
      ? [`Read it, and any outside text, with: purser instructions behind ${record.id}`]
      : []),
    ...(call ? callLines(call) : []),
    ...(intent.resource ? ['', 'The seller says, unchecked:', `  ${quoted(intent.resource)}`] : []),
    ...(says.length > 0 ? ['', 'The agent says, unchecked:', ...indent(says)] : []),
  ];
}

export function exitCodeOf({ status }: Intent): number {
  if (status === 'confirmed') return EXIT.ok;
  return isFinal(status) ? EXIT.notPaid : EXIT.waiting;
}

export function evenIfLate(error: unknown): Intent {
  if (error instanceof WaitTimeoutError) return error.intent;
  throw error;
}

export function showOutcome(session: Session, intent: Intent): void {
  session.show(intent, describeIntent(intent));
  session.exitCode = exitCodeOf(intent);
  if (intent.paymentHeader) session.tell('The seller can take it until its header expires.');
  else if (session.exitCode === EXIT.waiting)
    session.tell(
      `It may yet go through, so do not send it again. Follow it with: purser intents wait ${intent.id}`,
    );
}
