import { afterAll, beforeAll, expect, test } from 'vitest';
import { createApi, createApiDeps } from '../../lib/hosts/api.ts';
import { createRest } from '../../lib/hosts/api-rest.ts';
import { readAccessSettings } from '../../lib/hosts/settings/access.ts';
import { caller, newKey } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';

const rows = Object.values(import.meta.glob('./rows/*.ts', { eager: true })).flatMap((module) => module.rows);

let world;
let callers;
let outsiders;

beforeAll(async () => {
  const purser = await startPurser();
  const auditorOf = async (owner) =>
    caller(purser.url, (await owner.post('/v1/keys', { role: 'auditor', subject: 'audrey' })).body.apiKey);
  const policy = { limits: { XLM: { dailySpendingLimit: '100000' } } };
  const [agent, sibling] = await Promise.all([purser.agent(policy), purser.agent()]);
  world = { purser, agent };
  callers = {
    agent: agent.api,
    approver: await agent.approver(),
    owner: purser.owner,
    operator: purser.operator,
    auditor: await auditorOf(purser.owner),
  };
  outsiders = {
    agent: sibling.api,
    approver: await sibling.approver(),
    owner: purser.stranger,
    auditor: await auditorOf(purser.stranger),
  };
});
afterAll(() => world.purser.stop());

test('every route has a row', () => {
  const [{ services }, access] = [world.purser, readAccessSettings({})];
  const apps = [createApi(services, access), createRest(createApiDeps(services, access))];
  const mounted = apps.flatMap((app) => app.routes).filter(({ method }) => method !== 'ALL');
  const routes = new Set(mounted.map(({ method, path }) => `${method} ${path}`));
  expect([...routes].toSorted()).toEqual(rows.map(({ route }) => route).toSorted());
});

test.each(rows.filter((row) => !row.testedIn))('Separate: $route lets in only its roles', async (row) => {
  const [method, pattern] = row.route.split(' ');
  const roles = method === 'GET' && row.roles?.includes('owner') ? [...row.roles, 'auditor'] : row.roles;
  const prepare = async () => ({ path: pattern, ...(await row.request?.(world)) });
  const send = (who, { path, body, headers }) => who.send(method, path, body, headers);
  const request = await prepare();

  expect((await send(world.purser.anonymous, request)).status).toBe(row.anyone ? row.status : 401);
  if (row.anyone) return;
  expect((await send(caller(world.purser.url, newKey()), request)).status).toBe(401);

  for (const [role, who] of Object.entries(callers)) {
    if (!roles.includes(role))
      expect((await send(who, request)).body, role).toMatchObject({ status: 403, code: 'forbidden' });
  }
  for (const role of row.owned ? roles.filter((allowed) => allowed in outsiders) : []) {
    const hidden = await send(outsiders[role], request);
    expect(hidden.status, `another ${role}`).toBe(404);
    if (!pattern.includes(':id')) continue;
    const absent = await send(callers[role], { ...request, path: pattern.replace(':id', 'absent') });
    expect(hidden.body).toEqual(absent.body);
  }
  for (const role of roles) {
    const reply = await send(callers[role], await prepare());
    expect(reply.status, `${role}: ${reply.text}`).toBe(row.status);
    await row.after?.(world);
  }
});
