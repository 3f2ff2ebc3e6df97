// Runs Schemathesis against a Purser on loopback, as each role. See .ci/schemathesis.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { apiTool } from '../support/api-tools.ts';
import { offerOf, startLivedIn } from '../support/lived-in.ts';
import { query, startPostgres } from '../support/postgres.ts';

const CHECKS =
  'not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance';

/** The only route that makes Purser call a URL of the caller's. test/api/bad-input.test.ts covers it. */
const EXCLUDED = 'POST /v1/webhooks';

/** By the part of the path before `{id}` or, for a route that needs a special row, by its last word. */
const ID_QUERIES = {
  agents: 'select id from agents order by serial',
  intents: "select distinct on (status, intent ->> 'type') id from intents",
  envelope: "select id from intents where status = 'awaiting_signature'",
  close: "select id from agents where standing = 'deactivated'",
  reject: "select id from approvals where status = 'pending'",
  approvals: 'select id from approvals',
  instructions: 'select id from instructions order by serial',
  schedules: 'select id from schedules',
  webhooks: 'select id from webhooks',
  deliveries: 'select id from deliveries',
  people: 'select id from people',
  sessions: 'select id from sessions',
  lanes: 'select address as id from lanes where agent_id is null',
  keys: "select id from api_keys where subject = 'spare'",
  batches: 'select id from batches',
  budgets: 'select name as id from shared_budgets',
  tasks: 'select id from tasks',
  'policy-changes': 'select id from policy_changes',
};

const { values: options } = parseArgs({
  options: {
    examples: { type: 'string', default: '10' },
    seed: { type: 'string', default: '1' },
    phases: { type: 'string', default: 'fuzzing' },
  },
});

/** Whatever is generated, this process connects to loopback alone. An attempt at more fails the run. */
function keepToLoopback(faults) {
  const connect = Reflect.get(Socket.prototype, 'connect');
  Socket.prototype.connect = function (...args) {
    const [first, second] = args.flat();
    const host = first.host ?? (typeof second === 'string' ? second : '127.0.0.1');
    if (host === '127.0.0.1') return connect.apply(this, args);
    faults.push(`Purser tried to connect to ${host}.`);
    throw new Error('Only loopback may be reached.');
  };
}

async function realValues(purser, databaseUrl) {
  const { main, contracts, asset } = purser;
  const column = async (text) => (await query(databaseUrl, text)).map(({ id }) => id);
  const ids = {};
  for (const [name, text] of Object.entries(ID_QUERIES)) ids[name] = await column(text);
  ids.instruction = (await purser.owner.get(`/v1/instructions/${ids.instructions[0]}`)).body.intentIds;
  return {
    ids,
    agent: main.id,
    policy: main.policy,
    fields: {
      destination: ['alice', main.payee, contracts.counter],
      address: [main.payee],
      wallet: [main.payee],
      payTo: [main.payee],
      asset: ['XLM', asset],
      amount: ['1', '0.0000001', '60'],
      contractId: [contracts.counter],
      contractAddress: [contracts.counter],
      function: ['increment'],
      paymentRequired: [offerOf(contracts.xlm, main.payee, 6)],
      agentIds: [[main.id]],
      intentHash: await column('select intent_hash as id from approvals'),
      cron: ['0 0 1 1 *'],
      timeZone: ['UTC'],
    },
  };
}

async function fuzz(purser, folder, role, key, routes) {
  const names = routes.map(({ method, path }) => `${method} ${path.replace(':id', '{id}')}`);
  const args = [
    ['run', `${purser.url}/openapi.json`, '--checks', CHECKS, '--phases', options.phases, '--no-color'],
    ['--max-examples', options.examples, '--seed', options.seed, '--generation-database', 'none'],
    ['--suppress-health-check', 'all', '--warnings', 'off', '--max-redirects', '0', '--no-shrink'],
    ['--header', `Authorization: Bearer ${key}`],
    names.filter((name) => name !== EXCLUDED).flatMap((name) => ['--include-name', name]),
  ].flat();
  const env = {
    PATH: process.env.PATH,
    PYTHONDONTWRITEBYTECODE: '1',
    SCHEMATHESIS_HOOKS: fileURLToPath(new URL('hooks.py', import.meta.url)),
    REAL_VALUES: join(folder, 'values.json'),
  };
  console.log(`\nAs ${role}:`);
  const [code] = await once(
    spawn(apiTool('schemathesis'), args, { cwd: folder, env, stdio: 'inherit' }),
    'close',
  );
  return code === 0 ? [] : [`Schemathesis failed as ${role}.`];
}

/** Routes that only ever said "no such thing" or "not you" were not tested. */
function unreached({ logs }) {
  const requests = logs.map((line) => JSON.parse(line)).filter(({ route }) => route);
  const statuses = ({ method, path }) =>
    requests.filter((line) => line.method === method && line.route === path).map(({ status }) => status);
  const name = ({ method, path }) => `${method} ${path}`;
  const refused = ROUTES.filter((route) => !statuses(route).some((status) => status < 300));
  console.log(`\n${requests.length} requests. Never a success: ${refused.map(name).join(', ')}.`);
  return refused
    .filter((route) => name(route) !== EXCLUDED)
    .filter((route) => statuses(route).every((status) => [401, 403, 404].includes(status)))
    .map((route) => `${name(route)} was never reached.`);
}

const faults = [];
keepToLoopback(faults);
const folder = await mkdtemp(join(tmpdir(), 'purser-fuzz-'));
const postgres = await startPostgres();
let purser;
try {
  purser = await startLivedIn(postgres.url, join(folder, 'sandbox.jsonl'));
  await purser.main.approver('spare');
  purser.logs.length = 0;

  const of = (role) => ROUTES.filter(({ roles }) => roles.includes(role));
  // What removes or stops things goes last, so that the rest meets a working Purser.
  const undoes = ({ method }) => method === 'DELETE' || method === 'PATCH';
  for (const [role, { key }, routes] of [
    ['the agent', purser.main.api, of('agent')],
    ['the owner', purser.owner, of('owner').filter((route) => !undoes(route))],
    ['an approver', purser.approver, of('approver')],
    // Apart, since other removals take the change that waits with them.
    [
      'the owner, dropping a change',
      purser.owner,
      ROUTES.filter(({ path }) => path === '/v1/policy-changes/:id'),
    ],
    ['the owner, removing things', purser.owner, of('owner').filter(undoes)],
    ['the operator', purser.operator, of('operator')],
  ]) {
    // The run before may have replaced the change that waits.
    await purser.main.setPolicy({ unknownDestination: 'requires_approval' });
    await writeFile(join(folder, 'values.json'), JSON.stringify(await realValues(purser, postgres.url)));
    faults.push(...(await fuzz(purser, folder, role, key, routes)));
  }
  faults.push(...unreached(purser), ...purser.logs.filter((line) => JSON.parse(line).level === 'error'));
} finally {
  await purser?.stop();
  await postgres.stop();
  await rm(folder, { recursive: true, force: true });
}
console.log(faults.join('\n') || 'No fault found.');
process.exit(faults.length > 0 ? 1 : 0);
