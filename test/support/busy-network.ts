import { pay } from '../sandbox/world.ts';

export const STRANGERS = 300;
/** A transaction of the public network as each server sends it. RPC's has its metadata and events. */
const BYTES = { horizon: 3_500, rpc: 6_000 };
/** Strangers come after all that the sandbox applied. */
const FIRST_PLACE = 2_000;
const PAGE = 200;

const tokenOf = (ledger, place) => (BigInt(ledger) << 32n) | (BigInt(place) << 12n);

/**
 * Makes every ledger behind a Purser's proxy hold 300 more transactions, copies of one stranger's payment, and
 * counts the traffic. The sandbox could not apply so many in the time that a test has.
 */
export async function busyNetwork({ purser: { proxy, sandbox, others }, send, close }) {
  const ask = async (path, init) =>
    (await sandbox.fetch(new Request(`http://127.0.0.1${path}`, init))).json();
  const rpc = async (method, params) =>
    (await ask('/rpc', { method: 'POST', body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }) }))
      .result;

  const hash = await send(others.account(), pay(others.account()));
  close();
  const padded = (record, bytes) => ({
    ...record,
    padding: 'A'.repeat(Math.max(0, bytes - JSON.stringify(record).length)),
  });
  const onHorizon = padded(await ask(`/transactions/${hash}`), BYTES.horizon);
  const onRpc = padded(await rpc('getTransaction', { hash }), BYTES.rpc);

  /** One page after `cursor`, of `[token, record]`. */
  async function page(cursor, limit, realIn, stranger) {
    const { latestLedger } = await rpc('getHealth');
    const found = [];
    for (let ledger = Number(cursor >> 32n); ledger <= latestLedger && found.length < limit; ledger++) {
      const { closed_at: closedAt } = await ask(`/ledgers/${ledger}`);
      const strangers = Array.from({ length: STRANGERS }, (_, index) => {
        const token = tokenOf(ledger, FIRST_PLACE + index);
        return [token, stranger({ ledger, token, closedAt, place: FIRST_PLACE + index })];
      });
      const real = cursor < tokenOf(ledger, FIRST_PLACE) ? await realIn(ledger) : [];
      found.push(...[...real, ...strangers].filter(([token]) => token > cursor));
    }
    return found.slice(0, limit);
  }

  const countIn = (ledger) => sandbox.transactions().filter((applied) => applied.ledger === ledger).length;

  async function horizonPage(query) {
    const realIn = async (ledger) => {
      const limit = Math.min(PAGE, countIn(ledger));
      const path = `/transactions?include_failed=true&limit=${limit}&cursor=${tokenOf(ledger, 0)}`;
      return limit
        ? (await ask(path))._embedded.records.map((each) => [BigInt(each.paging_token), each])
        : [];
    };
    const stranger = ({ ledger, token, closedAt }) => ({
      ...onHorizon,
      ledger,
      paging_token: String(token),
      created_at: closedAt,
    });
    const found = await page(BigInt(query.get('cursor')), Number(query.get('limit')), realIn, stranger);
    return { _embedded: { records: found.map(([, record]) => record) } };
  }

  async function rpcPage({ startLedger, pagination: { cursor, limit } }) {
    const realIn = async (ledger) => {
      const params = { startLedger: ledger, pagination: { limit: Math.min(PAGE, countIn(ledger)) } };
      const real = params.pagination.limit ? (await rpc('getTransactions', params)).transactions : [];
      return real.map((each) => [tokenOf(ledger, each.applicationOrder), each]);
    };
    const stranger = ({ ledger, place, closedAt }) => ({
      ...onRpc,
      ledger,
      applicationOrder: place,
      createdAt: Date.parse(closedAt) / 1000,
    });
    const from = cursor ? BigInt(cursor) : tokenOf(startLedger, 0);
    const found = await page(from, limit, realIn, stranger);
    const { latestLedger } = await rpc('getHealth');
    return {
      transactions: found.map(([, record]) => record),
      latestLedger,
      cursor: String(found.at(-1)?.[0] ?? from),
    };
  }

  async function answer({ method, path, body }) {
    const { pathname, searchParams } = new URL(path, 'http://127.0.0.1');
    const call = pathname === '/rpc' ? JSON.parse(body) : {};
    if (pathname === '/transactions') return Response.json(await horizonPage(searchParams));
    if (call.method === 'getTransactions') return Response.json({ result: await rpcPage(call.params) });
    const reply = await sandbox.fetch(
      new Request(`http://127.0.0.1${path}`, {
        method,
        body: body || null,
        headers: { 'content-type': call.method ? 'application/json' : 'application/x-www-form-urlencoded' },
      }),
    );
    const busier = (name, value) => {
      if (name === 'successful_transaction_count') return value + STRANGERS;
      return name === 'metadataXdr' ? value + 'A'.repeat(STRANGERS * BYTES.rpc) : value;
    };
    return new Response(JSON.stringify(JSON.parse(await reply.text(), busier)), reply);
  }

  const traffic = { requests: 0, bytes: 0 };
  proxy.intercept(async (request) => {
    const reply = await answer(request);
    traffic.requests += 1;
    traffic.bytes += request.body.length + (await reply.clone().arrayBuffer()).byteLength;
    return reply;
  });

  /** What `work` sent and received, uncompressed. */
  return async (work) => {
    const before = { ...traffic };
    await work();
    return { requests: traffic.requests - before.requests, bytes: traffic.bytes - before.bytes };
  };
}
