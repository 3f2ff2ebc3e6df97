import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import { formatAmount, toStroops } from '../core/amount.ts';
import { type LocalPurser, startLocalPurser } from '../hosts/dev/server.ts';
import { readLocalSettings } from '../hosts/dev/settings.ts';
import { createLogger } from '../core/log.ts';
import { fundByFriendbot } from '../stellar/friendbot.ts';
import type { AgentView } from '../wire/agents.ts';
import type { IntentView } from '../wire/intents.ts';

const RACERS = 20;

/** An intent's record, or the problem that a denial answers with. */
type Answer = IntentView & { rule?: string };

function check(holds: boolean, what: string): void {
  if (!holds) throw new Error(`The demo went wrong: ${what}.`);
}

async function tellStory({ url, friendbotUrl, services: { ledger } }: LocalPurser): Promise<void> {
  async function call<Reply>(path: string, body?: object, key?: string): Promise<Reply> {
    const headers = { prefer: 'wait=25', ...(key && { authorization: `Bearer ${key}` }) };
    const response = await fetch(
      url + path,
      body ? { method: 'POST', headers, body: JSON.stringify(body) } : { headers },
    );
    return (await response.json()) as Reply;
  }
  const hosting = Keypair.random().publicKey();
  const received = async (): Promise<bigint> =>
    (await ledger.accounts([hosting], [])).accounts.get(hosting)?.balance ?? 0n;
  await fundByFriendbot({ url: friendbotUrl }, hosting);
  const opening = await received();

  const policy = { allowedDestinations: [{ address: hosting, name: 'hosting' }] };
  const agent = await call<AgentView & { apiKey: string }>('/v1/agents', { name: 'demo', policy });
  const pay = (amount: string, destination = 'hosting'): Promise<Answer> =>
    call(
      `/v1/agents/${agent.id}/intents`,
      { type: 'payment', destination, asset: 'XLM', amount },
      agent.apiKey,
    );
  console.log('An agent may pay "hosting" 500 XLM a day. From 50 XLM up, a person must approve.\n');

  const small = await pay('12.5');
  console.log(`1. It pays 12.5 XLM: ${small.status}.`);
  check(small.status === 'confirmed', 'an allowed payment was not confirmed');

  const stranger = await pay('5', Keypair.random().publicKey());
  console.log(`2. It is talked into paying a stranger: denied by the rule "${stranger.rule}".`);
  check(stranger.rule === 'destination', 'a stranger was not denied');

  const large = await pay('75');
  const approve = (key?: string): Promise<{ status: string | number }> =>
    call(`/v1/approvals/${large.approvalId}/approve`, { intentHash: large.intentHash }, key);
  const byItself = await approve(agent.apiKey);
  await approve();
  const approved = await call<Answer>(`/v1/intents/${large.id}`);
  console.log(
    `3. It asks for 75 XLM: ${large.status}. Its own approval gets a ${byItself.status}; after its owner’s: ${approved.status}.`,
  );
  check(byItself.status === 403 && approved.status === 'confirmed', 'the approval did not work');

  const race = await Promise.all(Array.from({ length: RACERS }, () => pay('40')));
  const winners = race.filter(({ status }) => status === 'confirmed');
  const stopped = race.filter(({ rule }) => rule === 'daily_limit');
  console.log(
    `4. With 412.5 XLM left, it sends ${RACERS} payments of 40 at once: ${winners.length} confirmed, ${stopped.length} denied by "daily_limit".`,
  );
  check(winners.length === 10 && stopped.length === 10, 'the race did not end at the limit');

  console.log('\nRead back from the ledger:');
  let total = 0n;
  for (const { txHash, intent } of [
    small,
    approved,
    ...winners.toSorted((a, b) => (a.ledger ?? 0) - (b.ledger ?? 0)),
  ]) {
    const lookup = await ledger.find(txHash ?? '');
    check(lookup.found && lookup.transaction.successful, 'a confirmed payment is not on the ledger');
    if (lookup.found)
      console.log(
        `  ledger ${String(lookup.transaction.ledger).padStart(4)}  ${txHash?.slice(0, 16)}…  ${intent.amount} XLM`,
      );
    total += toStroops(intent.amount ?? '0');
  }
  const arrived = (await received()) - opening;
  console.log(
    `Purser confirmed ${formatAmount(total)} XLM. The payee’s balance rose by ${formatAmount(arrived)} XLM.`,
  );
  check(arrived === total, 'the ledger disagrees');
}

/** Runs in a temporary folder on its own sandbox, whatever the environment says, and leaves nothing behind. */
export async function runDemo(): Promise<void> {
  const dataDir = await mkdtemp(join(tmpdir(), 'purser-demo-'));
  try {
    const env = { PURSER_DATA_DIR: dataDir, PORT: '0', SANDBOX_CLOSE_MS: '100', LEDGER_POLL_MS: '25' };
    const purser = await startLocalPurser(
      readLocalSettings(env),
      createLogger(() => {}),
    );
    await tellStory(purser).finally(() => purser.stop());
  } finally {
    await rm(dataDir, { recursive: true, force: true });
  }
}
