import { mkdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import { INTENT_STATUSES } from '../../lib/core/status.ts';
import { INTENT_TYPES, SYSTEM_TYPES } from '../../lib/kinds/schema.ts';
import { createKeylessAgent } from '../../lib/agents/agents.ts';
import { createLogger } from '../../lib/core/log.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { openPostgres } from '../../lib/db/postgres.ts';
import { eventually } from '../support/http.ts';
import { accepted, startLivedIn } from '../support/lived-in.ts';
import { query } from '../support/postgres.ts';
import { emptyTables, readTables } from './kept.ts';

const LEDGERS_PER_DAY = 17_280;

const submitted = async (agent, status) => agent.reaches((await accepted(agent.submit('1'))).id, status);

/** Leaves an intent in each status that passes quickly, and the pipeline held. */
async function stopMidway(purser, [unread, unsent, unsigned], files) {
  const { proxy, services, operator, dataDir } = purser;
  const down = () => new Response(null, { status: 503 });
  const { maxAttempts } = services.config;
  services.config.maxAttempts = 1;
  proxy.intercept(({ path, forward }) => (path.includes(unread.address) ? down() : forward()));
  await submitted(unread, 'dead_letter');
  services.config.maxAttempts = maxAttempts;

  proxy.intercept(({ kind, forward }) => (kind === 'submit' ? down() : forward()));
  await submitted(unsent, 'submitted');

  // A signer that cannot write its memory never answers.
  await rename(join(dataDir, 'signer-memory.jsonl'), join(files, 'signer-memory.jsonl'));
  await mkdir(join(dataDir, 'signer-memory.jsonl'));
  await submitted(unsigned, 'signing');

  await accepted(operator.put('/v1/hold', { engaged: true, reason: 'For an upgrade' }));
  await submitted(unread, 'queued');
}

/** What takes months, or a restart with another setting. */
async function age({ owner, sandbox, main }, databaseUrl) {
  const key = { role: 'approver', subject: 'erin', agentIds: [main.id] };
  await accepted(owner.post('/v1/keys', key, { 'idempotency-key': 'erin' }));
  await query(databaseUrl, 'insert into recovery_keys values ($1)', [Keypair.random().publicKey()]);
  // Until the registry's entries need their rent.
  sandbox.skip(95 * LEDGERS_PER_DAY);
}

function lacking(tables, statuses) {
  const seen = tables.intents.flatMap(({ intent, status }) => [JSON.parse(intent).type, status]);
  const wanted = [...INTENT_TYPES, ...SYSTEM_TYPES, ...statuses];
  return [...emptyTables(tables), ...wanted.filter((kind) => !seen.includes(kind))];
}

async function awaitEverything(db, statuses) {
  const read = async () => lacking(await readTables(db), statuses);
  await eventually(async () => (await read()).length === 0).catch(async () => {
    throw new Error(`Nothing wrote: ${(await read()).join(', ')}. Add that to test/releases/history.ts.`);
  });
}

/** No key is kept, so the one old agent that can pay later is one whose address is not recorded yet. */
async function addUnprovisioned({ services, main }, db) {
  const owner = { role: 'owner', subject: 'olivia' };
  const { id } = await createKeylessAgent({ ...services, db, work: { send: async () => {} } }, owner, {
    ownerId: 'acme',
    name: 'unprovisioned',
    signer: 'managed',
    capabilities: ['payment'],
    policy: policySchema.parse({ allowedDestinations: [{ address: main.address, name: 'alice' }] }),
  });
  return id;
}

/** Fills the database, and puts the ledger and the signer's memory in `files`. Returns what they hold. */
export async function writeHistory(databaseUrl, files) {
  const db = openPostgres(
    { connectionString: databaseUrl },
    createLogger(() => {}),
  );
  const purser = await startLivedIn(databaseUrl, join(files, 'sandbox.jsonl'));
  try {
    await age(purser, databaseUrl);
    await awaitEverything(db, []);
    const agents = await Promise.all([purser.agent(), purser.agent(), purser.agent()]);
    const systemIntents = `select from intents where agent_id = any($1) and status = 'confirmed'`;
    const ids = agents.map(({ id }) => id);
    const isSetUp = async () => (await query(databaseUrl, systemIntents, [ids])).length >= 2 * ids.length;
    await eventually(isSetUp, 'each agent’s recovery key and registration');
    // Rent is paid in several rounds, a sweep apart.
    const underWay = `select from intents
      where status in ('queued', 'signing', 'submitted') or updated_at > now() - interval '6 seconds'`;
    await eventually(async () => (await query(databaseUrl, underWay)).length === 0, 'every lane to be free');
    await stopMidway(purser, agents, files);
  } finally {
    await purser.stop();
  }
  await awaitEverything(db, INTENT_STATUSES);
  const unprovisioned = await addUnprovisioned(purser, db);
  // No key is kept, so the webhook is put as 0.1.0 stored it. Its secret must still read as base64.
  await query(
    databaseUrl,
    "update webhooks set url = 'http://127.0.0.1/', secret = 'removed0', key_id = null; update challenge_root set value = 'removed'",
  );
  const tables = await readTables(db);
  await db.close();
  const { id, address } = purser.main;
  return { tables, unprovisioned, payee: { id, stroops: String(purser.sandbox.balance(address)) } };
}
