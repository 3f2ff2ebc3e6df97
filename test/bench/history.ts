import { query } from '../support/postgres.ts';
import { inTurns, times, whole } from './figures.ts';
import { getRequest, paymentRequest, submitPayments, withConnection } from './load.ts';
import { withRig } from './rig.ts';

/** Admitted, signing, submitted, confirmed. */
const RECORDS_PER_PAYMENT = 4;
const PAGE = 50;

/** Copies the one row of `table`, with new values for some columns. `n` is the copy's number. */
async function multiply(url, table, copies, changes) {
  const names = await query(
    url,
    `select column_name as name from information_schema.columns where table_name = $1 and is_identity = 'NO'`,
    [table],
  );
  const columns = names.map(({ name }) => `"${name}"`);
  const values = names.map(({ name }) => changes[name] ?? `"${name}"`);
  await query(
    url,
    `insert into ${table} (${columns.join()}) select ${values.join()} from ${table}, generate_series(1, ${copies}) as n`,
  );
}

/** The worst case: it all belongs to the agent that is measured. The copied records do not chain, which no timed request looks at. */
async function addHistory(url, records) {
  const payments = records / RECORDS_PER_PAYMENT;
  await multiply(url, 'intents', payments, { id: `'int_' || md5(n::text)`, idempotency_key: 'md5(n::text)' });
  await query(
    url,
    `insert into activity (chain, sequence, record)
     select chain, chain_length + (n - 1) * ${RECORDS_PER_PAYMENT} + place, record
     from generate_series(1, ${payments}) as n, agents,
       (select *, row_number() over (order by sequence) as place from activity where record ? 'intentId') as paid
     order by 2;
     update agents set chain_length = chain_length + ${records}`,
  );
}

export function benchHistory({ tiny, profile }) {
  const { records, rounds } = tiny ? { records: 20_000, rounds: 30 } : { records: 1_000_000, rounds: 300 };
  return withRig(
    { closeMs: 100, pollMs: 50, profile },
    async ({ dev, agents, ownerKey, start, copyDatabase, paid }) => {
      await submitPayments(dev.url, agents, { connections: 1, count: 1 });
      await paid(1);
      await dev.stop();
      const urls = [await copyDatabase(), await copyDatabase()];
      await addHistory(urls[1], records);
      const [{ count }] = await query(urls[1], 'select count(*) from activity');
      if (Number(count) < records) throw new Error(`The database holds only ${count} records.`);
      await query(urls[1], 'vacuum analyze');
      await query(urls[1], 'checkpoint');

      const servers = [await start('api', urls[0]), await start('api', urls[1])];
      // So that both answer with full pages.
      for (const { url } of servers) await submitPayments(url, agents, { connections: 1, count: 2 * PAGE });

      const list = (path) => () => getRequest(`/v1/agents/${agents[0].id}/${path}`, ownerKey);
      const requests = {
        'Activity list': list('activity'),
        'Intent list': list('intents'),
        'Intents of a rare status': list('intents?status=failed'),
        Admission: () => paymentRequest(agents[0]),
      };
      const timeAll = async (toEmpty, toFull) => {
        const rows = [];
        for (const [name, request] of Object.entries(requests)) {
          const timed = (send) => async () => {
            const started = performance.now();
            await send(request());
            return performance.now() - started;
          };
          const { empty, full } = await inTurns(rounds, { empty: timed(toEmpty), full: timed(toFull) });
          rows.push({
            measure: `${name}, ${whole(records)} records`,
            result: `${full.toFixed(2)} ms (${times(full / empty)})`,
            baseline: `empty: ${empty.toFixed(2)} ms`,
            target: '≤ 1.2×',
            met: full <= 1.2 * empty,
          });
        }
        return rows;
      };
      return withConnection(servers[0].url, (toEmpty) =>
        withConnection(servers[1].url, (toFull) => timeAll(toEmpty, toFull)),
      );
    },
  );
}
