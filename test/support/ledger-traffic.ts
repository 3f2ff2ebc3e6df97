import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import { deployment } from '../../lib/db/schema/deployment.ts';
import { lanes } from '../../lib/db/schema/intents.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { pay } from '../sandbox/world.ts';
import { busyNetwork } from './busy-network.ts';
import { LEDGER_SECONDS, LEDGERS_A_MINUTE, startManyAgents } from './many-agents.ts';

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
 * Requests for each ledger, while `live` transactions land in each, on as many agents' accounts, and are followed by
 * their hashes. One minute has the follower and the sweeper `apart`, as on AWS, and one has them `together`.
 */
export const requestsPerLedger = (ledger, { agents: count, live }) =>
  onBusyNetwork(ledger, count, async ({ purser, agents, close, send, sweep }, counted) => {
    const senders = Array.from({ length: live }, () => purser.others.account());
    let paid = 0;
    async function minute(follower) {
      for (let ledgers = 0; ledgers < LEDGERS_A_MINUTE; ledgers++) {
        const hashes = [];
        for (const sender of senders) hashes.push(await send(sender, pay(agents[paid++ % count].key)));
        close();
        const { sequence } = await follower.head();
        const { found } = await follower.findAll(hashes, sequence - 1, sequence);
        if (found.length !== live) throw new Error(`Only ${found.length} of ${live} were found.`);
      }
      await sweep();
    }

    close(LEDGERS_A_MINUTE);
    await sweep();
    const apart = await counted(() => minute(connectLedger({ [`${ledger}Url`]: purser.proxy.url })));
    const together = await counted(() => minute(purser.services.ledger));
    const { rows } = await purser.services.db.sql.execute('select from movements where verdict is not null');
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
