import { query } from '../support/postgres.ts';
import { inTurns, times, whole } from './figures.ts';
import { submitPayments } from './load.ts';
import { withRig } from './rig.ts';

const TARGET = 0.8;

/** As many as a pool holds, in both servers. */
const CONNECTIONS = 10;

const BARE_TABLES = `
  create table bare_accounts (id text primary key, held bigint not null);
  create table bare_payments (id uuid primary key, account text not null, body jsonb not null);
  insert into bare_accounts select n::text, 0 from generate_series(1, 100) as n`;

export function benchAdmission({ tiny, quick, profile }) {
  const { many, rounds, seconds } = tiny
    ? { many: 3, rounds: 1, seconds: 0.3 }
    : { many: 100, rounds: quick ? 3 : 7, seconds: 2 };
  return withRig({ closeMs: 200, agents: many + 1 }, async ({ dev, agents, start, copyDatabase }) => {
    await dev.stop();
    const load = (server, who) => submitPayments(server.url, who, { connections: CONNECTIONS, seconds });

    const rows = [];
    for (const ours of [agents.slice(0, 1), agents.slice(1)]) {
      const theirs = ours.map((agent, n) => ({ ...agent, id: n + 1 }));
      const databaseUrl = await copyDatabase();
      await query(databaseUrl, BARE_TABLES);
      const profiles = profile && `${profile}/${ours.length}`;
      const [api, bare] = [
        await start('api', databaseUrl, profiles),
        await start('bare', databaseUrl, profiles),
      ];
      let admitted = 0;
      const rate = await inTurns(rounds, {
        async api() {
          const { sent, perSecond } = await load(api, ours);
          admitted += sent;
          return perSecond;
        },
        bare: async () => (await load(bare, theirs)).perSecond,
      });
      const queued = await api.ask('queued');
      if (queued !== admitted)
        throw new Error(`${admitted} intents were answered, but ${queued} were queued.`);
      await Promise.all([api.stop(), bare.stop()]);

      rows.push({
        measure: `Admissions a second, ${ours.length === 1 ? '1 agent' : `${ours.length} agents`}`,
        result: `${whole(rate.api)} (${times(rate.api / rate.bare)})`,
        baseline: `bare: ${whole(rate.bare)}`,
        target: `≥ ${TARGET}×`,
        met: rate.api >= TARGET * rate.bare,
      });
    }
    return rows;
  });
}
