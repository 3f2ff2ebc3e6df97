import type { Command } from 'commander';
import { ApiError, PurserError, type Status } from '../../client/index.ts';
import { maskKey } from '../credentials.ts';
import { EXIT } from '../exit.ts';
import type { Session } from '../session.ts';
import { table } from '../text.ts';
import { isLoopback } from '../../core/loopback.ts';

interface Finding {
  check: string;
  result: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
}

const MAX_LAG_SECONDS = 60;
/** On AWS it runs each minute. */
const MAX_SWEEP_GAP_SECONDS = 180;
const MAX_UNFINISHED_SECONDS = 300;

function finding(
  check: string,
  fact: string,
  isBad: boolean,
  cure: string,
  severity: Finding['result'] = 'failed',
): Finding {
  return isBad
    ? { check, result: severity, detail: `${fact}. ${cure}` }
    : { check, result: 'ok', detail: fact };
}

function ledgerFinding({ ledger, network }: Status): Finding {
  const cure = 'Check HORIZON_URL or STELLAR_RPC_URL.';
  if ('error' in ledger) {
    const { code, message } = ledger.error;
    return {
      check: 'ledger',
      result: 'failed',
      detail: code === 'network_reset' ? message : `${message} ${cure}`,
    };
  }
  if (ledger.passphrase !== network)
    return finding('ledger', `it serves another network, ${ledger.passphrase}`, true, cure);
  return finding(
    'ledger',
    `ledger ${ledger.latestLedger} closed ${ledger.lagSeconds} s ago`,
    ledger.lagSeconds > MAX_LAG_SECONDS,
    cure,
  );
}

function protocolFindings({ ledger, knownProtocolVersion: known }: Status): Finding[] {
  if ('error' in ledger) return [];
  const isNewer = ledger.protocolVersion > known;
  const fact = `the network runs ${ledger.protocolVersion}${isNewer ? `, which is newer than this build’s ${known}` : ''}`;
  const cure = 'Payments go on, but contract calls and statements may miss what is new. Upgrade Purser.';
  return [finding('protocol', fact, isNewer, cure, 'warning')];
}

function contractFindings({ contractsError }: Status): Finding[] {
  return contractsError ? [{ check: 'contracts', result: 'warning', detail: contractsError.message }] : [];
}

function recoveryFinding({
  recovery: { address, agentsWithout, channelsWithout, withOldKey },
}: Status): Finding {
  if (withOldKey.length > 0)
    return finding(
      'recovery',
      `an old key may still sign for ${withOldKey.join(', ')}`,
      true,
      'If this lasts, see "Replace the key" in docs/withdrawals.md.',
    );
  if (address === null)
    return finding('recovery', 'no key is pinned', true, 'A lost key loses its funds.', 'warning');
  const without = [...agentsWithout, ...channelsWithout];
  const fact = `${address} ${without.length > 0 ? `cannot rescue ${without.join(', ')}` : 'can rescue every account'}`;
  const cure = 'An agent needs XLM for the signer’s reserve. Replace a channel, or add the signer to it.';
  return finding('recovery', fact, without.length > 0, cure, 'warning');
}

function restoreFindings({ hold: { restored, reason, unreconciledAgents } }: Status): Finding[] {
  if (!restored && unreconciledAgents === 0) return [];
  const why = restored ? `${reason ?? 'The database was restored.'} ` : '';
  const detail =
    unreconciledAgents > 0
      ? `${why}Agents yet to be reconciled: ${unreconciledAgents}. Run "purser reconcile".`
      : `${why}All is reconciled. Repeat what people did after the backup, then run "purser release".`;
  return [{ check: 'restore', result: 'failed', detail }];
}

function queueFindings({ queues }: Status): Finding[] {
  if (!queues)
    return [
      { check: 'queues', result: 'warning', detail: 'They could not be counted. The api’s log says why.' },
    ];
  return queues.map(({ name, waiting, inFlight, delayed, dead }) =>
    finding(
      `${name} queue`,
      `${waiting} waiting, ${inFlight} in flight, ${delayed} delayed, ${dead} dead`,
      dead > 0,
      'See message_failed in its consumer’s log, then purge its dead letters.',
      'warning',
    ),
  );
}

function statusFindings(status: Status): Finding[] {
  const {
    hold,
    secondsSinceSweep: swept,
    oldestUnfinishedSeconds: oldest,
    lowBalanceAgents,
    lowBalanceChannels,
  } = status;
  return [
    ledgerFinding(status),
    ...protocolFindings(status),
    ...contractFindings(status),
    finding(
      'kill switch',
      status.killSwitch ? 'engaged' : 'released',
      status.killSwitch,
      'Nothing is paid until "purser resume".',
    ),
    finding(
      'hold',
      hold.engaged ? `engaged, with ${hold.queued} queued and ${hold.liveEnvelopes} live` : 'released',
      hold.engaged,
      `Nothing new is paid until ${hold.bySetting ? 'HOLD=true is removed' : '"purser release"'}.`,
      'warning',
    ),
    ...restoreFindings(status),
    finding(
      'sweeper',
      swept === null ? 'has never run' : `ran ${swept} s ago`,
      swept === null || swept > MAX_SWEEP_GAP_SECONDS,
      'Check its schedule and its log.',
    ),
    finding(
      'queue',
      oldest === 0 ? 'nothing is behind' : `the oldest unfinished intent is ${oldest} s old`,
      oldest > MAX_UNFINISHED_SECONDS && !hold.engaged,
      'Check the pipeline’s and the signer’s logs.',
    ),
    ...queueFindings(status),
    finding(
      'envelopes',
      `${status.overdueEnvelopes} overdue`,
      status.overdueEnvelopes > 0,
      'The ledger’s server gives no proof of them. Use one with more history.',
    ),
    finding(
      'dead letters',
      `${status.deadLetters} waiting`,
      status.deadLetters > 0,
      'See "purser dead-letters".',
    ),
    finding(
      'balances',
      `${lowBalanceAgents} agents and ${lowBalanceChannels} channels are low on XLM`,
      lowBalanceAgents + lowBalanceChannels > 0,
      'See "purser lanes list".',
      'warning',
    ),
    recoveryFinding(status),
    ...status.contractsAtRisk.map(({ agentId, message }) =>
      finding('contracts', `agent ${agentId}`, true, message),
    ),
    { check: 'approvals', result: 'ok', detail: `${status.pendingApprovals} pending` },
  ];
}

/** Each step needs the one before it, so the first that gets no answer is the last. */
async function examine({ client, credentials: { url, apiKey, source } }: Session): Promise<Finding[]> {
  const findings: Finding[] = [];
  let check = 'server';
  try {
    await client.health();
    const { protocol, hostname } = new URL(url);
    findings.push(
      finding(
        check,
        `${url} answers`,
        protocol === 'http:' && !isLoopback(hostname),
        'The key travels in the clear: use https.',
        'warning',
      ),
    );

    check = 'key';
    const { role, subject, network } = await client.me();
    const key = apiKey === undefined ? 'none, in development mode' : `${maskKey(apiKey)} from ${source}`;
    findings.push(
      { check, result: 'ok', detail: `${key}: ${role} ${subject}` },
      { check: 'network', result: 'ok', detail: network },
    );

    check = 'deployment';
    return [...findings, ...statusFindings(await client.operator.status())];
  } catch (error) {
    if (!(error instanceof PurserError)) throw error;
    if (error instanceof ApiError && error.code === 'network_reset') check = 'ledger';
    const status = error instanceof ApiError ? error.status : 0;
    if (check === 'deployment' && status === 403)
      return [...findings, { check, result: 'skipped', detail: 'The other checks need the operator’s key.' }];
    return [
      ...findings,
      {
        check,
        result: 'failed',
        detail: status === 401 ? `${source} gives no key that Purser accepts.` : error.message,
      },
    ];
  }
}

export function addDoctorCommand(program: Command, session: Session): void {
  program
    .command('doctor')
    .description('check a deployment')
    .action(async () => {
      const findings = await examine(session);
      session.show(
        findings,
        table(findings, {
          check: (row) => row.check,
          result: (row) => row.result,
          detail: (row) => row.detail,
        }),
      );
      if (findings.some(({ result }) => result === 'failed')) session.exitCode = EXIT.failed;
    });
}
