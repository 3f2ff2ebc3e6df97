import { eventually } from '../support/http.ts';

// What a release showed of its own fixtures, which every later release must show too.

/** These tell of the process and its settings. Activity is checked as chains. */
const NOT_OF_THE_DATA = /^\/v1\/(status|me)$|\/(activity|registry)$/;

/** These move on as soon as Purser runs. */
const PASSING =
  /^(checkedThroughLedger|warnings|attempts|nextAttemptAt|lastError|spendable|low|wouldFail|waitingFor)$/;

const QUERIES = { limit: '200', from: '2020-01-01', to: '2100-01-01' };

/** What a path's id can be. A shared budget's is its name. */
export function rowsAt(path, tables) {
  if (path.endsWith('/top-up')) return tables.top_ups?.map(({ agent_id }) => ({ id: agent_id })) ?? [];
  const budgets = tables.shared_budgets?.map(({ name }) => ({ id: name }));
  return { ...tables, budgets }[path.split('/')[2]] ?? [];
}

/** Each `GET` of an OpenAPI document, about each of the fixtures' rows. */
function readingPaths(document, { tables }) {
  return Object.entries(document.paths).flatMap(([path, { get }]) => {
    if (!get || !path.startsWith('/v1/')) return [];
    const taken = Object.entries(QUERIES).filter(([name]) =>
      get.parameters?.some((each) => each.name === name),
    );
    const rows = path.includes('{id}') ? rowsAt(path, tables) : [{}];
    return rows.map(({ id }) => `${path.replace('{id}', id)}?${new URLSearchParams(taken)}`);
  });
}

export async function readAs({ owner, operator }, path) {
  const reply = await owner.get(path);
  return reply.status === 403 ? operator.get(path) : reply;
}

/** The body, less what changes by itself and less the agent that is provisioned at the start. */
export const lasting = (text, { unprovisioned }) =>
  JSON.parse(text, (key, value) => {
    if (PASSING.test(key)) return undefined;
    return Array.isArray(value)
      ? value.filter((item) => !JSON.stringify(item).includes(unprovisioned))
      : value;
  });

async function awaitHistory({ owner, operator }, { unprovisioned }) {
  const { latestLedger } = (await operator.get('/v1/status')).body.ledger;
  const { data: agents } = (await owner.get('/v1/agents')).body;
  for (const { id } of agents.filter((agent) => agent.status === 'active' && agent.id !== unprovisioned)) {
    const through = async () => (await owner.get(`/v1/agents/${id}/statement`)).body.checkedThroughLedger;
    await eventually(async () => (await through()) >= latestLedger, `the history of ${id}`);
  }
}

export async function recordReplies(purser, document, kept) {
  const replies = {};
  await awaitHistory(purser, kept);
  for (const path of readingPaths(document, kept)) {
    if (NOT_OF_THE_DATA.test(path.split('?')[0]) || path.includes(kept.unprovisioned)) continue;
    const { status, text } = await readAs(purser, path);
    if (status === 200) replies[path] = lasting(text, kept);
  }
  return replies;
}
