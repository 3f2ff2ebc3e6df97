import { everyTreasury } from '../kinds/pins.ts';
import { practiceKey, practiceOn } from '../hosts/dev/practice.ts';
import { type LocalPurser, startLocalPurser } from '../hosts/dev/server.ts';
import { type LocalSettings, readLocalSettings } from '../hosts/dev/settings.ts';
import { ensureStarter, STARTER } from '../hosts/dev/starter.ts';
import { PRACTICE_TREASURY, withPracticeTreasury } from '../hosts/dev/treasury.ts';
import { createLogger } from '../core/log.ts';
import type { Environment } from '../hosts/settings/read.ts';
import { untilAskedToStop } from './signals.ts';

async function firstRequest(purser: LocalPurser, { access, network }: LocalSettings): Promise<string> {
  const { url } = purser;
  const json = "-H 'Content-Type: application/json'";
  const starter =
    access.devOwnerId !== null &&
    network.name === 'sandbox' &&
    (await ensureStarter(purser, access.devOwnerId));
  if (!starter) {
    const key = access.devOwnerId === null ? ' -H "Authorization: Bearer $PURSER_API_KEY"' : '';
    return `Create an agent:\n\n  curl -s ${url}/v1/agents${key} ${json} -d '{"name":"my-agent"}'`;
  }
  const agent = `${url}/v1/agents/${STARTER.agentId}`;
  const payment = JSON.stringify({
    type: 'payment',
    destination: STARTER.payee,
    asset: 'XLM',
    amount: '12.5',
  });
  const usdc = `\nIt holds practice USDC too: purser pay 5 ${STARTER.payee} --asset USDC --agent ${STARTER.agentId}`;
  return `The agent "${STARTER.agentId}" may pay "${STARTER.payee}" (${starter.payee}). Try it:

  curl -s ${agent}/intents ${json} -H 'Prefer: wait=20' -d '${payment}'

Its balance on the ledger is at ${agent}/balances${starter.paysUsdc ? usdc : ''}`;
}

async function openPracticeTreasury({ friendbotUrl, sandboxUrl, services }: LocalPurser): Promise<string> {
  if (!sandboxUrl || !everyTreasury(services.config.pins).includes(PRACTICE_TREASURY)) return '';
  await practiceOn(services.ledger, friendbotUrl, services.runtime).open(practiceKey('treasury'));
  return `\nWithdrawals go to a practice treasury, ${PRACTICE_TREASURY}.\n`;
}

export async function runDev(env: Environment): Promise<void> {
  const settings = withPracticeTreasury(readLocalSettings(env));
  const purser = await startLocalPurser(settings, createLogger());
  const stopped = untilAskedToStop();
  try {
    const mode = settings.access.devOwnerId === null ? '' : ', in development mode: no key is needed';
    const ledger = purser.sandboxUrl
      ? `the sandbox at ${purser.sandboxUrl}, with RPC at ${purser.sandboxUrl}/rpc`
      : settings.network.name;
    // Browsers make no passkey for an IP address.
    const dashboard = settings.access.publicUrl ?? purser.url.replace('127.0.0.1', 'localhost');
    const [request, treasury] = await Promise.all([
      firstRequest(purser, settings),
      openPracticeTreasury(purser),
    ]);
    console.log(
      `\nPurser is at ${purser.url}${mode}.\nIts dashboard is at ${dashboard}\nIts ledger is ${ledger}\n\n${request}\n${treasury}`,
    );
    await stopped;
  } finally {
    await purser.stop();
  }
}
