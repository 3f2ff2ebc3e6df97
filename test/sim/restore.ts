import { activity } from '../../lib/db/schema/activity.ts';
import { ask, cancel, WITNESS_MS } from './clients.ts';
import type { Stage } from './stage.ts';
import type { Order, Story } from './story.ts';
import { runSweep } from './sweeps.ts';

/**
 * Takes a backup, lets Purser go on, and then puts the backup in the database's place. The ledger, the queues and
 * the signer's memory stay as they are, and nobody tells Purser.
 */
export async function backUpAndRestore(stage: Stage, story: Story) {
  const { world, database, purser } = stage;
  const { random, scheduler } = world;
  const from = await database.aside(async (postgres) => {
    world.trace('operator', '** a backup is taken');
    await postgres.save('backup');
    return database.turnsEnded;
  });
  const meanwhile = scheduler.sleep(random.between(0, random.pick([400, 8_000, 8_000, 25_000])));
  if (random.chance(0.4)) await cancel(stage, random.pick(story.orders));
  await meanwhile;
  let witnessed = from;
  if (random.chance(0.5)) {
    const before = database.turnsEnded;
    if ((await world.timed(WITNESS_MS, () => runSweep(stage))).undisturbed) witnessed = before;
  }

  await purser.whileDown(async () => {
    await database.aside(async (postgres) => {
      story.lostRecords.push(...(await postgres.sql.select().from(activity)).map(({ record }) => record));
      await postgres.load('backup');
    });
    world.note('Faults', 'backup is restored', 'operator');
    story.restores.push({ from, to: database.turnsEnded++, witnessed });
    await scheduler.sleep(random.pick([0, 6_000]));
  });

  async function repeat(order: Order) {
    await scheduler.sleep(random.between(0, random.pick([100, 20_000, 60_000])));
    world.note('Events', 'client repeats itself after a restore', 'client', order.name);
    await ask(stage, order);
  }
  await Promise.all([
    ...story.orders.filter(() => random.chance(0.6)).map(repeat),
    // What was in the queues may come before the first sweep.
    scheduler.sleep(random.pick([0, 2_000, 10_000])).then(() => runSweep(stage)),
  ]);
}
