import { exec } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { caller } from '../support/http.ts';
import { missing } from '../support/needs.ts';
import { runPurser, spawnServer } from '../support/process.ts';
import { approve, WAIT } from '../support/purser.ts';

const shell = promisify(exec);
const hasCurl = await shell('curl --version').then(Boolean, () => false);

async function emptyFolder() {
  const cwd = await mkdtemp(join(tmpdir(), 'purser-test-'));
  onTestFinished(() => rm(cwd, { recursive: true }));
  return cwd;
}

async function serve(cwd) {
  const server = await spawnServer({ SANDBOX_CLOSE_MS: '100', SWEEP_SECONDS: '0.3' }, { cwd });
  onTestFinished(() => server.kill());
  const [, command] = await server.prints(/^ +(curl .*)\n/m);
  const [, ledgerUrl] = await server.prints(/sandbox at (http:\S+\d)/);
  const [payee] = await server.prints(/G[A-Z2-7]{55}/);
  return {
    ...server,
    api: caller(server.url),
    paste: async () => JSON.parse((await shell(command, { env: { PATH: process.env.PATH } })).stdout),
    payeeBalance: async () =>
      (await caller(ledgerUrl).get(`/accounts/${payee}`)).body.balances.at(-1).balance,
  };
}

test.skipIf(missing('curl', hasCurl))(
  'the printed request pays, a second process is refused, and all survives SIGKILL',
  async () => {
    const cwd = await emptyFolder();
    const first = await serve(cwd);
    const paid = await first.paste();
    expect(paid.status).toBe('confirmed');
    expect(await first.payeeBalance()).toBe('10012.4999800');
    expect(await readFile(join(cwd, '.purser/.gitignore'), 'utf8')).toBe('*\n');

    const second = await runPurser(['dev'], { PORT: '0' }, { cwd });
    expect(second).toMatchObject({ code: 1, stderr: expect.stringMatching(/^PURSER_DATA_DIR: .* in use/) });

    const payment = { type: 'payment', destination: 'coffee-shop', asset: 'XLM', amount: '60' };
    const { body: large } = await first.api.post('/v1/agents/starter/intents', payment, WAIT);
    expect((await approve(first.api, large)).status).toBe(200);
    await first.kill('SIGKILL');

    const again = await serve(cwd);
    expect((await again.api.get(`/v1/intents/${paid.id}`)).body).toEqual(paid);
    expect((await again.api.get(`/v1/intents/${large.id}`, WAIT)).body.status).toBe('confirmed');
    expect((await again.paste()).status).toBe('confirmed');
    expect(await again.payeeBalance()).toBe('10084.9999800');
    expect((await again.api.get('/v1/agents/starter/budget')).body.data).toMatchObject([
      { spent: '85.0000000', held: '0.0000000' },
      { spent: '0.0000000' },
    ]);

    // The starter holds practice USDC, once, and its payee and the treasury take it.
    const usdc = { asset: 'USDC', amount: '5' };
    await again.api.post('/v1/agents/starter/intents', { ...payment, ...usdc }, WAIT);
    await again.api.post('/v1/agents/starter/withdrawals', usdc, WAIT);
    expect((await again.api.get('/v1/agents/starter/balances')).body.data).toContainEqual(
      expect.objectContaining({ asset: expect.stringMatching(/^USDC:/), balance: '990.0000000' }),
    );
    expect(await again.kill('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
  },
  240_000,
);

test('a malformed API_KEYS in .env exits 1 and names itself, without its value', async () => {
  const cwd = await emptyFolder();
  await writeFile(join(cwd, '.env'), '\uFEFFAPI_KEYS=tooshort:acme\r\n');
  const { code, stdout, stderr } = await runPurser(['dev'], { PORT: '0' }, { cwd });
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/^API_KEYS: [^\n]*\n$/);
  expect(stderr).not.toContain('tooshort');
});
