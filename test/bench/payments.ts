import { OLD_PROTOCOL } from '../releases/source.ts';
import { inTurns, times, whole } from './figures.ts';
import { submitPayments } from './load.ts';
import { withOldRelease, withRig } from './rig.ts';

const TARGET = 3;
const CLOSE_MS = 200;

/** Each turn times `count` payments from the first request to the last confirmation. The first is a short one. */
function contender({ dev, agents, paid }, count) {
  const turns = { paid: 0, ms: 0, processorMs: 0 };
  return {
    async take() {
      const size = turns.paid === 0 ? Math.ceil(count / 3) : count;
      const [started, before] = [performance.now(), await dev.ask('processorMs')];
      await submitPayments(dev.url, agents, { connections: 4, count: size });
      await paid((turns.paid += size));
      const ms = performance.now() - started;
      turns.ms += ms;
      turns.processorMs += (await dev.ask('processorMs')) - before;
      return (size * 1000) / ms;
    },
    msEach: () => turns.processorMs / turns.paid,
    busy: () => `${whole((100 * turns.processorMs) / turns.ms)}%`,
  };
}

/** This checkout and 0.1.0 take turns, each with a Postgres and a sandbox of its own. */
export function benchPayments({ tiny, quick, profile }) {
  const { count, rounds, ...lanes } = tiny
    ? { count: 6, rounds: 1, agents: 2, channels: 2 }
    : { count: quick ? 500 : 1500, rounds: quick ? 3 : 5, agents: 10, channels: 150 };
  const setup = {
    ...lanes,
    closeMs: CLOSE_MS,
    pollMs: 50,
    ledger: 'rpc',
    protocolVersion: OLD_PROTOCOL,
    profile,
  };

  async function compare(rig, oldRig) {
    const [ours, old] = [contender(rig, count), contender(oldRig, count)];
    const rate = await inTurns(rounds, { ours: () => ours.take(), old: () => old.take() });
    // A lane that misses every other ledger still carries this many.
    const lanesCarry = ((lanes.agents + lanes.channels) * 1000) / (2 * CLOSE_MS);
    if (!tiny && rate.ours > 0.8 * lanesCarry)
      throw new Error(`At ${whole(rate.ours)} a second the lanes may be the limit. Add channels.`);
    return [
      {
        measure: 'Confirmed payments a second, one process',
        result: `${whole(rate.ours)} (${times(rate.ours / rate.old)})`,
        baseline: `0.1.0: ${whole(rate.old)}`,
        target: `≥ ${TARGET}×`,
        met: rate.ours >= TARGET * rate.old,
      },
      {
        measure: 'Its processor time for each, and of a core',
        result: `${ours.msEach().toFixed(1)} ms, ${ours.busy()}`,
        baseline: `${old.msEach().toFixed(1)} ms, ${old.busy()}`,
      },
    ];
  }
  return withOldRelease((release) =>
    withRig({ ...setup, release }, (oldRig) => withRig(setup, (rig) => compare(rig, oldRig))),
  );
}
