import { Account, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { inArray } from 'drizzle-orm';
import { inChunks } from '../../lib/core/chunks.ts';
import { agents } from '../../lib/db/schema/agents.ts';
import { lanes } from '../../lib/db/schema/intents.ts';
import { sweep } from '../../lib/hosts/sweeper.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { readHistory } from '../../lib/settlement/history/read.ts';
import { hashOf } from '../sandbox/world.ts';
import { takeClock } from './clock.ts';
import { startPurser } from './purser.ts';

export const LEDGER_SECONDS = 5;
export const LEDGERS_A_MINUTE = 12;

/**
 * A Purser with `count` wallet agents whose books are open. Ledgers close, time passes and sweeps run only when
 * asked. Most agents are copies of the first, since making each would take minutes.
 */
export async function startManyAgents(ledger, count, sandboxOptions = {}) {
  const clock = takeClock();
  const purser = await startPurser({
    ledger,
    faults: true,
    pglite: true,
    closeMs: 2 ** 30,
    sandboxOptions,
    env: { SWEEP_SECONDS: '3600', CHANNEL_ACCOUNTS: '0' },
  });
  const { services, sandbox, others, ledgerUrl } = purser;
  const { sql } = services.db;
  const keys = Array.from({ length: count }, () => others.account());
  const first = await purser.agent({}, { signer: 'wallet', stellarAddress: keys[0].publicKey() });
  const [{ serial: _, ...model }] = await sql
    .select()
    .from(agents)
    .where(inArray(agents.id, [first.id]));
  const copies = keys.slice(1).map((key, index) => ({
    ...model,
    id: `agt_${String(index).padStart(first.id.length - 4, '0')}`,
    address: key.publicKey(),
    chainLength: 0,
    chainHead: null,
  }));
  await sql.insert(agents).values(copies);
  await sql.insert(lanes).values(copies.map(({ id, address }) => ({ address, agentId: id })));

  function close(ledgers = 1) {
    for (let closed = 0; closed < ledgers; closed++) {
      clock.skip(LEDGER_SECONDS * 1000);
      sandbox.close();
    }
  }

  close();
  const all = (await sql.select().from(agents)).map((agent) => ({ agent, account: 'own' }));
  for (const some of inChunks(all, 25)) await readHistory(services, some, 60);

  /** Sends a transaction for the next ledger, and gives its hash. `wrap` may sign it further, or bump it. */
  async function send(source, operation, wrap = (transaction) => transaction) {
    const ask = (path, init) => sandbox.fetch(new Request(ledgerUrl + path, init));
    const { sequence } = await (await ask(`/accounts/${source.publicKey()}`)).json();
    const options = { fee: '100', networkPassphrase: SANDBOX_PASSPHRASE };
    const transaction = new TransactionBuilder(new Account(source.publicKey(), sequence), options)
      .addOperation(operation)
      .setTimeout(0)
      .build();
    transaction.sign(source);
    const body = new URLSearchParams({ tx: wrap(transaction).toXdr() });
    const reply = await ask('/transactions_async', { method: 'POST', body });
    if (!reply.ok) throw new Error(`The ledger refused a set-up transaction: ${await reply.text()}`);
    return hashOf(transaction);
  }

  return {
    purser,
    agents: [first, ...copies].map(({ id }, index) => ({ path: `/v1/agents/${id}`, key: keys[index] })),
    close,
    send,
    sweep: () => sweep(services),
    stop: () => purser.stop().finally(() => clock.giveBack()),
  };
}
