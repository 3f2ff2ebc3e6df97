import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createSandbox } from '../../lib/sandbox/index.ts';
import { takeClock } from '../support/clock.ts';
import { eventually } from '../support/http.ts';
import { askNode, coreAnswer, httpError, LEDGERS, settled, tapLedger } from '../support/ledger-checks.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

function skipper() {
  const clock = takeClock();
  onTestFinished(clock.giveBack);
  return clock.skip;
}

test.each(LEDGERS)('on %s, a ledger older than the intent proves no failure', async (ledger) => {
  const skip = skipper();
  const folder = mkdtempSync(join(tmpdir(), 'purser-lag-'));
  const stateFile = join(folder, 'journal');
  const purser = await startPurser({
    ledger,
    faults: true,
    sandboxOptions: { stateFile, now: () => Date.now() },
  });
  onTestFinished(() => purser.stop().then(() => rmSync(folder, { recursive: true })));
  const agent = await purser.agent();
  copyFileSync(stateFile, `${stateFile}.copy`);
  const behind = createSandbox({ stateFile: `${stateFile}.copy` });
  purser.proxy.intercept((request) => askNode(behind, request));
  skip(15_000);

  const newcomer = purser.others.account().publicKey();
  await agent.setPolicy({ allowedDestinations: [newcomer] });
  const reply = await agent.submit('2', { destination: newcomer });
  await eventually(async () => (await agent.read(reply.body.id)).error);
  expect(await agent.read(reply.body.id)).toMatchObject({
    status: 'queued',
    error: { code: 'ledger_lagging' },
  });
  purser.proxy.intercept(null);
  expect(await settled(agent, [reply])).toMatchObject([{ status: 'confirmed' }]);
});

test('a stuck envelope, and the intent that needs its funds, are looked at ever less often', async () => {
  const skip = skipper();
  const purser = await startPurser({ faults: true, sandboxOptions: { now: () => Date.now() } });
  onTestFinished(() => purser.stop());
  const limits = { XLM: { maxTxAmount: '9000', dailySpendingLimit: '50000', approvalThreshold: '9999' } };
  const agent = await purser.agent({ limits });
  await purser.operator.post('/v1/lanes/key');
  const wire = tapLedger(purser.proxy)(agent, (request) =>
    request.kind === 'submit' ? coreAnswer(request, 'PENDING') : httpError(503),
  );
  purser.services.config.channelAccounts = 1;
  await eventually(async () => (await purser.operator.get('/v1/lanes')).body.data.length === 2);
  const stuck = await agent.submit('6000');
  await agent.reaches(stuck.body.id, 'submitted');
  const behind = await agent.submit('6000');
  const delays = () => purser.logs.filter((line) => line.includes('intent_delayed')).length;
  await eventually(delays);

  const sweeps = async (count) => {
    const sweptAt = async () =>
      (await purser.services.db.sql.execute('select swept_at::text from deployment')).rows;
    for (let n = 0; n < count; n++) {
      const [before] = await sweptAt();
      await eventually(async () => (await sweptAt())[0].swept_at !== before.swept_at, 'a sweep');
    }
  };
  skip(3_600_000);
  await sweeps(4);
  const before = [wire.find, delays()];
  await sweeps(4);
  expect([wire.find, delays()]).toEqual(before);

  wire.heal();
  skip(120_000);
  const ended = await settled(agent, [stuck, behind]);
  expect(ended.map(({ status }) => status).toSorted()).toEqual(['confirmed', 'failed']);
  expect(agent.received()).toBe(XLM(6000));
});
