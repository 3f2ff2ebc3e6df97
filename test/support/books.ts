import { Account, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { bump } from '../sandbox/world.ts';
import { eventually } from './http.ts';
import { keyOf } from './ledger-checks.ts';

/** The agent's statement, once its history has been checked up to the ledger that is now the latest. */
export async function settledStatement(purser, agent, query = 'from=2020-01-01') {
  const { history_latest_ledger: latest } = await (await fetch(purser.ledgerUrl)).json();
  return eventually(async () => {
    const { body } = await purser.owner.get(`${agent.path}/statement?${query}`);
    return body.checkedThroughLedger >= latest && body;
  }, 'the history to be read');
}

export const eventsOf = async (purser, agent, event) =>
  (await purser.owner.get(`${agent.path}/activity?limit=200`)).body.data.filter(
    (record) => record.event === event,
  );

/** A new agent, and the key that the test's own Purser made for it. */
export async function agentWithKey(purser, policy) {
  const agent = await purser.agent(policy);
  return { agent, key: await keyOf(purser, agent) };
}

/** Asks an agent to pay a seller's price by x402, in stroops of XLM. */
export const buy = (agent, chain, amount) =>
  agent.api.post(`${agent.path}/intents`, {
    type: 'x402',
    paymentRequired: {
      x402Version: 2,
      accepts: [
        {
          scheme: 'exact',
          network: 'stellar:sandbox',
          amount,
          asset: chain.xlm,
          payTo: agent.payee,
          maxTimeoutSeconds: 300,
          extra: { areFeesSponsored: true },
        },
      ],
    },
  });

/** What a seller does with the header: sends its auth entry in a transaction of its own. */
export async function settle(agent, chain, id) {
  const header = await eventually(async () => (await agent.read(id)).paymentHeader, 'the header');
  const { transaction } = JSON.parse(Buffer.from(header, 'base64')).payload;
  const [operation] = TransactionBuilder.fromXdr(transaction, SANDBOX_PASSPHRASE).operations;
  await chain.send(agent.alice, Operation.invokeHostFunction({ func: operation.func, auth: operation.auth }));
}

/** Puts the sweep's next visit off for good, so that drift does not pause the agent in a test of something else. */
export const stopWatching = ({ services }, { id }) =>
  services.db.sql.execute(
    sql`insert into history_cursors (agent_id, checked, opened, read_through, visited_at_ledger)
      values (${id}, '{"ledger": 0, "time": 0, "balances": {}}', false, 0, 2147483647)
      on conflict (agent_id, account) do update set visited_at_ledger = excluded.visited_at_ledger`,
  );

/** Someone with an account's key uses it, and another pays the fee. */
export async function runSponsored({ ledgerUrl, others }, key, operation) {
  const { sequence } = await (await fetch(`${ledgerUrl}/accounts/${key.publicKey()}`)).json();
  const options = { fee: '100', networkPassphrase: SANDBOX_PASSPHRASE };
  const inner = new TransactionBuilder(new Account(key.publicKey(), sequence), options)
    .addOperation(operation)
    .setTimeout(60)
    .build();
  inner.sign(key);
  const body = new URLSearchParams({ tx: bump(inner, others.account(), 100_000).toXdr() });
  const reply = await fetch(`${ledgerUrl}/transactions`, { method: 'POST', body });
  if (!reply.ok) throw new Error(`The ledger refused a set-up transaction: ${await reply.text()}`);
}
