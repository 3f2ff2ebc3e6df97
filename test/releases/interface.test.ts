import { existsSync, readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openApiDocument } from '../../lib/api/openapi.ts';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { apiTool, missingApiTool } from '../support/api-tools.ts';
import { keptFile, readKept, RELEASES, run } from './kept.ts';
import { publicNames, shownNames } from './names.ts';

/** oasdiff lets these pass, but a client may rely on each. */
const ALSO_BREAKING = [
  'response-optional-property-removed',
  'response-property-enum-value-removed',
  'response-property-one-of-removed',
  'response-property-any-of-removed',
  'response-non-success-status-removed',
];

const currentDocument = () => JSON.parse(JSON.stringify(openApiDocument(ROUTES)));

/** oasdiff pairs a union's changed members by title, so each intent is titled by its type. */
const titled = (key, value) =>
  key === 'oneOf'
    ? value.map((each) => ({ ...each, title: each.properties?.uri ? 'link' : each.properties?.type?.const }))
    : value;

async function breakingChanges(before, after) {
  const cwd = await mkdtemp(join(tmpdir(), 'purser-test-'));
  onTestFinished(() => rm(cwd, { recursive: true }));
  await writeFile(join(cwd, 'before.json'), JSON.stringify(before, titled));
  await writeFile(join(cwd, 'after.json'), JSON.stringify(after, titled));
  await writeFile(join(cwd, 'levels'), ALSO_BREAKING.map((check) => `${check} err\n`).join(''));
  const options = ['--format=json', '--severity-levels=levels', '--allow-external-refs=false'];
  const { stdout } = await run(apiTool('oasdiff'), ['breaking', 'before.json', 'after.json', ...options], {
    cwd,
    maxBuffer: 2 ** 26,
  });
  return JSON.parse(stdout).map(({ operation, path, text }) => `${operation} ${path}: ${text}`);
}

const linesOf = (file) => readFileSync(file, 'utf8').split('\n').filter(Boolean);

/** Breaks that were made on purpose, a line each, as these tests print them. */
function unaccepted(release, breaks) {
  const file = keptFile(release, 'accepted.txt');
  return breaks.filter((line) => !(existsSync(file) && linesOf(file).includes(line)));
}

test('a release promises its commands, and those of the client’s names that its manual shows', () => {
  const manual = 'Use `createClient` from `purser/client` and its `intents` and `me()`.';
  const shown = ['purser pay --wait', 'purser/client createClient', 'client.intents.pay', 'client.me'];
  const others = ['client.lanes.add', 'purser/client Helper'];
  expect(shownNames([...shown, ...others], manual)).toEqual(shown);
});

test.each(RELEASES)('the command and the client keep each name in the manual of %s', (release) => {
  const [old, current] = [linesOf(keptFile(release, 'names.txt')), publicNames()];
  expect(old).toEqual(expect.arrayContaining(['purser policy apply', 'purser --json', 'client.intents.pay']));
  const gone = old.filter((name) => !current.includes(name));
  expect(unaccepted(release, gone)).toEqual([]);
});

describe.skipIf(missingApiTool('oasdiff'))('the OpenAPI document', () => {
  test.each(RELEASES)('breaks no client of release %s', async (release) => {
    const old = await readKept(release, 'openapi');
    expect(unaccepted(release, await breakingChanges(old, currentDocument()))).toEqual([]);
  });

  const schemaOf = ({ content }) => content['application/json'].schema;
  const request = (operation) => schemaOf(operation.requestBody);
  const reply = (operation) => schemaOf(operation.responses[200]);

  // Each is made to another operation, so that one comparison shows that every kind is seen.
  const BREAKS = {
    'GET /v1/me': (_, path) => delete path.get,
    'GET /v1/keys': (get) => get.parameters.pop(),
    'GET /v1/approvals': (get) => get.parameters.at(-1).schema.enum.pop(),
    'GET /v1/lanes': (get) => (get.parameters[0].required = true),
    'POST /v1/lanes/key': (post) => delete post.responses[202],
    'POST /v1/people': (post) => delete request(post).properties.wallet,
    'PUT /v1/hold': (put) => request(put).required.push('reason'),
    'POST /v1/keys': (post) => (request(post).properties.agentIds.maxItems = 1),
    'POST /v1/agents': (post) => request(post).properties.signer.enum.pop(),
    'POST /v1/agents/{id}/intents': (post) => request(post).oneOf.shift(),
    'POST /v1/agents/{id}/intents/check': (post) => request(post).oneOf[0].required.push('reason'),
    'GET /v1/agents/{id}': (get) => delete reply(get).properties.xlmNeeded,
    'GET /v1/intents/{id}': (get) => reply(get).properties.status.enum.pop(),
    'GET /v1/schedules/{id}': (get) => reply(get).properties.status.enum.push('paused'),
    'GET /v1/kill-switch': (get) => reply(get).required.pop(),
    'GET /v1/hold': (get) => (reply(get).properties.engaged.type = ['boolean', 'null']),
    'GET /v1/status': (get) => (reply(get).properties.deadLetters = { type: 'string' }),
  };

  test('is found broken by each kind of break, and not by an addition', async () => {
    const changed = currentDocument();
    for (const [name, change] of Object.entries(BREAKS)) {
      const [method, path] = name.split(' ');
      change(changed.paths[path][method.toLowerCase()], changed.paths[path]);
    }
    changed.paths['/v1/new'] = changed.paths['/health'];
    reply(changed.paths['/v1/approvals/{id}'].get).properties.added = { type: 'string' };
    request(changed.paths['/v1/kill-switch'].put).properties.added = { type: 'string' };
    const found = (await breakingChanges(currentDocument(), changed)).map((line) => line.split(':')[0]);
    expect(new Set(found)).toEqual(new Set(Object.keys(BREAKS)));
  });
});
