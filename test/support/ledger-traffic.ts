import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import { eq } from 'drizzle-orm';
import { attempts } from '../../lib/db/schema/attempts.ts';
import { deployment } from '../../lib/db/schema/deployment.ts';
import { lanes } from '../../lib/db/schema/intents.ts';
import { Follower } from '../../lib/settlement/follower.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { watchLedger } from '../../lib/stellar/watch.ts';
import { pay } from '../sandbox/world.ts';
import { busyNetwork } from './busy-network.ts';
import { LEDGER_SECONDS, LEDGERS_A_MINUTE, startManyAgents } from './many-agents.ts';

/** All that the follower needs of one. Building and signing real ones would take minutes. */
const ENVELOPE = {
  type: 'envelope',
  agentId: 'nobody',
  intentIds: [],
  nonce: 0n,
  debits: {},
  bid: 100n,
  maxTime: 2 ** 40,
  xdr: '',
  createdAt: new Date(),
};

async function onBusyNetwork(ledger, count, measure) {
  const world = await startManyAgents(ledger, count);
  try {
    const result = await measure(world, await busyNetwork(world));
    const trouble = world.purser.logs.find((line) =>
      /sweep_failed|ledger_unavailable|history_gap/.test(line),
    );
    if (trouble) throw new Error(trouble);
    return result;
  } finally {
    await world.stop();
  }
}

/**
 * Requests for each ledger, while `live` transactions land in each, on as many agents' accounts, and the follower
 * proves them. One minute has the follower and the sweeper `apart`, as on AWS, and one has them `together`.
 */
export const requestsPerLedger = (ledger, { agents: count, live }) =>
  onBusyNetwork(ledger, count, async ({ purser, agents, close, send, sweep }, counted) => {
    const senders = Array.from({ length: live }, () => purser.others.account());
    const { services } = purser;
    const { sql } = services.db;
    let paid = 0;
    async function minute(server) {
      const landed = [];
      // Nothing is waited for: each ledger has closed before the follower runs.
      const runtime = { ...services.runtime, sleep: () => new Promise(() => {}) };
      const follower = new Follower(
        { ...services, runtime, ledger: server, watch: watchLedger(server, runtime, 1000) },
        {
          async record({ id }, proof) {
            landed.push(proof.transaction.hash);
            await sql.delete(attempts).where(eq(attempts.id, id));
          },
        },
      );
      for (let ledgers = 0; ledgers < LEDGERS_A_MINUTE; ledgers++) {
        const { history_latest_ledger: builtAtLedger } = await (await fetch(purser.ledgerUrl)).json();
        const envelopes = [];
        for (const sender of senders) {
          const id = await send(sender, pay(agents[paid++ % count].key));
          envelopes.push({ ...ENVELOPE, id, source: sender.publicKey(), builtAtLedger });
        }
        await sql.insert(attempts).values(envelopes);
        close();
        await follower.run();
      }
      if (landed.length !== live * LEDGERS_A_MINUTE) throw new Error(`Only ${landed.length} were proved.`);
      await sweep();
    }

    close(LEDGERS_A_MINUTE);
    await sweep();
    const apart = await counted(() => minute(connectLedger({ [`${ledger}Url`]: purser.proxy.url })));
    const together = await counted(() => minute(services.ledger));
    const { rows } = await sql.execute('select from movements where verdict is not null');
    if (rows.length !== paid) throw new Error(`The watch has judged ${rows.length} of ${paid} payments.`);
    return { apart: apart.requests / LEDGERS_A_MINUTE, together: together.requests / LEDGERS_A_MINUTE };
  });

/** The traffic of all the sweeper's jobs, with ten agents and ten channels, scaled from `minutes` to an hour. */
export const idleHour = (ledger, { minutes, sweepSeconds }) =>
  onBusyNetwork(ledger, 10, async ({ purser, close, send, sweep }, counted) => {
    const [{ sql }, channelKey] = [purser.services.db, Keypair.random().publicKey()];
    const channels = Array.from({ length: 10 }, () => purser.others.account());
    for (const channel of channels)
      await send(channel, Operation.setOptions({ signer: { ed25519PublicKey: channelKey, weight: 1 } }));
    await sql.update(deployment).set({ channelKey });
    await sql.insert(lanes).values(channels.map((channel) => ({ address: channel.publicKey() })));
    const idle = async (seconds) => {
      for (let passed = 0; passed < seconds; passed += sweepSeconds) {
        close(sweepSeconds / LEDGER_SECONDS);
        await sweep();
      }
    };
    await idle(60);
    const { requests, bytes } = await counted(() => idle(minutes * 60));
    return { requests: (requests * 60) / minutes, bytes: (bytes * 60) / minutes };
  });
