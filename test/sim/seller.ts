import { Operation } from '@stellar/stellar-sdk/base';
import { decode } from './envelopes.ts';
import { addressOf, signOutside } from './keys.ts';
import type { Stage } from './stage.ts';
import type { Story } from './story.ts';

/** Submits the signed entry of an x402 header, in a transaction of the seller's own. */
export async function settle({ world, network }: Stage, header: string, { settlements }: Story) {
  const carrier = decode(JSON.parse(Buffer.from(header, 'base64').toString()).payload.transaction);
  const [{ func, auth }] = carrier.operations as [Operation.InvokeHostFunction];
  const sorobanData = carrier.toEnvelope().value.tx.ext.value;
  const sequence = await network.sequenceOf(addressOf('seller'));
  const { xdr, hash } = await signOutside(
    ['seller'],
    sequence,
    [Operation.invokeHostFunction({ func, auth })],
    sorobanData,
  );
  settlements.set(hash, header);
  if ((await network.submit(xdr)).ok) world.note('Events', 'seller submits', 'seller', hash);
}

/** A seller settles at once, at the last moment, too late, twice or never. */
export async function beSeller(stage: Stage, header: string, story: Story) {
  const { random, scheduler } = stage.world;
  for (const waitMs of random.pick([[0], [0], [0], [0, 7_000], [random.between(5_000, 35_000)], []])) {
    await scheduler.sleep(waitMs);
    await settle(stage, header, story);
  }
}
