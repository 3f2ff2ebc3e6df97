import { Keypair } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { expect, onTestFinished, test } from 'vitest';
import { browser } from '../api/sign-in-browser.ts';
import { command } from '../cli/terminal.ts';
import { caller, newKey } from '../support/http.ts';
import { createTestAgent, startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

const [acmes, globexes] = [1, 2].map(() => Keypair.random().publicKey());
const EACH = `acme=${acmes},globex=${globexes}`;

async function start(env) {
  const purser = await startPurser({ env });
  onTestFinished(() => purser.stop());
  for (const treasury of [acmes, globexes]) purser.sandbox.fund(treasury, XLM(1));
  return purser;
}

const withdraw = async (owner, agent, amount) =>
  (await owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount }, WAIT)).body;

test('each owner withdraws to their own treasury, and is shown no other', async () => {
  const purser = await start({ TREASURY_ADDRESS: EACH });
  const { owner, stranger, sandbox } = purser;
  const [ours, theirs] = await Promise.all([purser.agent(), createTestAgent({ ...purser, owner: stranger })]);
  await Promise.all([withdraw(owner, ours, '20'), withdraw(stranger, theirs, '30')]);
  expect([sandbox.balance(acmes), sandbox.balance(globexes)]).toEqual([XLM(21), XLM(31)]);

  const tab = browser(purser.url);
  await tab.signIn(stranger.key);
  const text = (await tab.get(`/agents/${theirs.id}`)).text.replaceAll(/<[^>]*>|\s/g, '');
  expect([text.includes(globexes), text.includes(acmes)]).toEqual([true, false]);

  await stranger.patch(theirs.path, { status: 'deactivated' });
  await stranger.post(`${theirs.path}/close`, undefined, WAIT);
  expect(sandbox.balance(globexes)).toBeGreaterThan(XLM(10_000));
  expect(sandbox.balance(acmes)).toBe(XLM(21));
});

test('a bare address is nobody’s when two owners can sign in', async () => {
  const purser = await start({ TREASURY_ADDRESS: acmes });
  const { stranger } = purser;
  const theirs = await createTestAgent({ ...purser, owner: stranger });
  expect(await withdraw(stranger, theirs, '30')).toMatchObject({
    code: 'no_treasury',
    detail: expect.stringContaining('globex=ADDRESS'),
  });
  await stranger.patch(theirs.path, { status: 'deactivated' });
  expect((await stranger.post(`${theirs.path}/close`, undefined, WAIT)).body.code).toBe('no_treasury');
  expect(purser.sandbox.balance(acmes)).toBe(XLM(1));
});

test('a bare address serves a sole owner, unless a former owner’s agents remain', async () => {
  const key = newKey();
  const purser = await start({ TREASURY_ADDRESS: acmes, API_KEYS: `${key}:acme` });
  const owner = caller(purser.url, key);
  const [agent, other] = await Promise.all([1, 2].map(() => createTestAgent({ ...purser, owner })));
  expect((await withdraw(owner, agent, '20')).status).toBe('confirmed');
  await purser.services.db.sql.execute(sql`update agents set owner_id = 'globex' where id = ${other.id}`);
  expect((await withdraw(owner, agent, '20')).code).toBe('no_treasury');
});

test('recover does not send every owner’s accounts to one address', async () => {
  const { code, stderr } = await command(['recover', '--to', acmes, '--yes'], {
    env: { TREASURY_ADDRESS: EACH },
  });
  expect([code, stderr]).toEqual([2, expect.stringContaining('several owners')]);
});
