import { Hono } from 'hono';
import type { Context } from 'hono';
import { tryReadEnvelope } from '../envelope.ts';
import type { Envelope } from '../envelope.ts';
import type { Recorded } from '../history.ts';
import type { Network } from '../network.ts';
import { accountResource } from './accounts.ts';
import { effectResources } from './effects.ts';
import { operationResource } from './operations.ts';
import type { Json } from './format.ts';
import { feeStatsResource, ledgerResource, rootResource } from './ledgers.ts';
import { ledgersFrom, page, readPageQuery, transactionsFrom } from './paging.ts';
import { pathsResource } from './paths.ts';
import { badField, problem, transactionFailed, validAddress } from './problems.ts';
import { accountsBySigner } from './signers.ts';
import { paymentResources, transactionResource } from './transactions.ts';

/** Horizon waits 30 seconds, which is six ledgers. */
const SUBMIT_WAIT_LEDGERS = 6;
const ASYNC_STATUS = { PENDING: 201, DUPLICATE: 409, TRY_AGAIN_LATER: 503, ERROR: 400 } as const;

const originOf = (c: Context): string => new URL(c.req.url).origin;

const hal = (c: Context, body: Json): Response =>
  c.body(JSON.stringify(body), 200, { 'Content-Type': 'application/hal+json; charset=utf-8' });

async function formField(c: Context, name: string): Promise<string | undefined> {
  const form = await c.req.parseBody().catch(() => Promise.reject(badField(name, 'unreadable form')));
  const value = form[name];
  return typeof value === 'string' ? value : c.req.query(name);
}

export function horizonRoutes(network: Network): Hono {
  const { state, history } = network;
  const { passphrase, retentionLedgers: retention = Infinity } = network.settings;

  async function postedEnvelope(c: Context): Promise<Envelope> {
    if (
      !/^(application\/x-www-form-urlencoded|multipart\/form-data|$)/i.test(
        c.req.header('Content-Type') ?? '',
      )
    ) {
      throw problem('unsupported_media_type');
    }
    const text = (await formField(c, 'tx')) ?? '';
    const envelope = tryReadEnvelope(text, passphrase);
    if (!envelope) throw problem('transaction_malformed', { envelope_xdr: text });
    return envelope;
  }

  function outcome(c: Context, record: Recorded, hash = record.hash): Response {
    if (!record.successful) throw transactionFailed(record.envelopeXdr, record.resultXdr);
    return hal(c, transactionResource(record, passphrase, originOf(c), hash));
  }

  function accountHistory(
    c: Context,
    present: (record: Recorded, address: string) => Json[],
    among?: readonly Recorded[],
  ): Response {
    const address = validAddress('account_id', c.req.param('id'));
    const query = readPageQuery(new URL(c.req.url), history.latest.sequence);
    const all = history.ofAccount(address);
    if (!all && !state.account(address)) throw problem('not_found');
    const records = transactionsFrom(query, among ?? all ?? [], history.oldest(retention));
    return hal(
      c,
      page(query, records, (record) => present(record, address)),
    );
  }

  function keptLedger(c: Context): number {
    const given = c.req.param('sequence') ?? '';
    if (!/^\d{1,10}$/.test(given)) throw badField('ledger_id', 'unparseable value');
    const sequence = Number(given);
    if (sequence < history.oldest(retention)) throw problem('before_history');
    if (sequence > history.latest.sequence) throw problem('not_found');
    return sequence;
  }

  const app = new Hono();

  app.use(async (c, next) => {
    if (c.req.header('Accept') === 'text/event-stream') throw problem('not_acceptable');
    await next();
  });

  app.get('/', (c) => hal(c, rootResource(network, history.oldest(retention), originOf(c))));
  app.get('/fee_stats', (c) => hal(c, feeStatsResource(network)));

  app.get('/ledgers', (c) => {
    const query = readPageQuery(new URL(c.req.url), history.latest.sequence);
    const ledgers = ledgersFrom(query, history.oldest(retention), history.latest.sequence);
    return hal(
      c,
      page(query, ledgers, (ledger) => [ledgerResource(network, ledger, originOf(c))]),
    );
  });

  app.get('/ledgers/:sequence', (c) => hal(c, ledgerResource(network, keptLedger(c), originOf(c))));

  app.get('/ledgers/:sequence/effects', (c) => {
    const records = history.inLedger(keptLedger(c));
    const query = readPageQuery(new URL(c.req.url), history.latest.sequence);
    return hal(
      c,
      page(query, transactionsFrom(query, records, 0), (record) =>
        effectResources(record, passphrase, originOf(c)),
      ),
    );
  });

  app.get('/paths/strict-receive', (c) =>
    hal(c, pathsResource(network, new URL(c.req.url), 'strictReceive')),
  );
  app.get('/paths/strict-send', (c) => hal(c, pathsResource(network, new URL(c.req.url), 'strictSend')));

  app.get('/accounts', (c) => hal(c, accountsBySigner(network, new URL(c.req.url))));

  // Horizon dates its state endpoints, errors included, and none of its history endpoints.
  app.get('/accounts/:id', (c) => {
    c.header('Latest-Ledger', String(history.latest.sequence));
    const account = state.account(validAddress('account_id', c.req.param('id')));
    if (!account) throw problem('not_found');
    return hal(c, accountResource(network, account, originOf(c)));
  });

  app.get('/accounts/:id/transactions', (c) =>
    accountHistory(c, (record) => [transactionResource(record, passphrase, originOf(c))]),
  );

  app.get('/accounts/:id/payments', (c) =>
    accountHistory(c, (record, address) => paymentResources(record, address, passphrase, originOf(c))),
  );

  // An effect can fall on an account that the transaction does not name.
  app.get('/accounts/:id/effects', (c) =>
    accountHistory(
      c,
      (record, address) => effectResources(record, passphrase, originOf(c), address),
      history.transactions,
    ),
  );

  app.get('/operations/:id', (c) => hal(c, operationResource(history, c.req.param('id'), passphrase)));

  app.get('/transactions', (c) => {
    const query = readPageQuery(new URL(c.req.url), history.latest.sequence);
    const records = transactionsFrom(query, history.transactions, history.oldest(retention));
    return hal(
      c,
      page(query, records, (record) => [transactionResource(record, passphrase, originOf(c))]),
    );
  });

  app.get('/transactions/:hash', (c) => {
    const hash = c.req.param('hash');
    if (!/^[0-9a-f]{64}$/.test(hash)) {
      throw badField('tx_id', 'Transaction hash must be a hex-encoded, lowercase SHA-256 hash');
    }
    const record = history.find(hash, retention);
    if (!record) throw problem('not_found');
    return hal(c, transactionResource(record, passphrase, originOf(c), hash));
  });

  app.post('/transactions_async', async (c) => {
    const envelope = await postedEnvelope(c);
    const admission = network.submit(envelope);
    const error_result_xdr = admission.status === 'ERROR' ? admission.result.toXdr('base64') : undefined;
    const body = { error_result_xdr, tx_status: admission.status, hash: envelope.outer.hash };
    return c.json(body, ASYNC_STATUS[admission.status]);
  });

  app.post('/transactions', async (c) => {
    const envelope = await postedEnvelope(c);
    const { hash } = envelope.outer;
    const admission = history.find(hash, retention) ? undefined : network.submit(envelope);
    if (admission?.status === 'ERROR')
      throw transactionFailed(envelope.xdr, admission.result.toXdr('base64'));
    for (let waited = 0; ; waited++) {
      const record = history.find(hash, retention);
      if (record) return outcome(c, record, hash);
      if (waited === SUBMIT_WAIT_LEDGERS) throw problem('timeout', { hash, envelope_xdr: envelope.xdr });
      await network.nextClose();
    }
  });

  app.on(['GET', 'POST'], '/friendbot', async (c) => {
    const address = validAddress('addr', await formField(c, 'addr'));
    if (!state.account(address)) return outcome(c, await network.createAccount(address));
    const { envelopeXdr, resultXdr } = network.rehearseCreation(address);
    throw transactionFailed(envelopeXdr, resultXdr);
  });

  app.all('*', () => {
    throw problem('not_found');
  });

  return app;
}
