import { execFile } from 'node:child_process';
import { cp, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { walletApprover } from '../support/approvers.ts';
import { keepUrls } from '../support/command-bundle.ts';
import { eventually } from '../support/http.ts';
import { approve, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { signedIn } from '../web/world.ts';

// A copy of the source gets one more module and its entry in the table, and nothing else.

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const ann = walletApprover();
let copy, module, purser, agent, bob;

const typecheck = (...flags) =>
  promisify(execFile)(join(ROOT, 'node_modules/.bin/tsc'), flags, { cwd: copy }).then(
    () => 'compiles',
    ({ stdout, message }) => stdout || message,
  );

async function newAgent(limits, policy) {
  const made = await purser.agent();
  const allowedDestinations = [made.payee, bob];
  const changes = { allowedTypes: ['split'], allowedDestinations, limits: { XLM: limits }, ...policy };
  expect((await made.setPolicy(changes)).status).toBe(200);
  const split = async (toAlice, toOther, other = bob) => {
    const shares = [
      { destination: made.payee, asset: 'XLM', amount: toAlice },
      { destination: other, asset: 'XLM', amount: toOther },
    ];
    const reply = await made.api.post(`${made.path}/intents`, { type: 'split', shares }, WAIT);
    return reply.body.intentId ? made.read(reply.body.intentId) : reply.body;
  };
  return { ...made, split };
}

beforeAll(async () => {
  copy = await mkdtemp(join(tmpdir(), 'purser-test-'));
  for (const path of ['lib', 'infra', 'test/support', 'package.json', 'tsconfig.json'])
    await cp(join(ROOT, path), join(copy, path), { recursive: true });
  await symlink(join(ROOT, 'node_modules'), join(copy, 'node_modules'));

  module = (await readFile(new URL('split.ts', import.meta.url), 'utf8')).replaceAll('../../lib/', '../');
  await writeFile(join(copy, 'lib/kinds/split.ts'), module);
  const table = join(copy, 'lib/kinds/table.ts');
  const listed = (await readFile(table, 'utf8')).replace('AGENT_KINDS = [', '$&split, ');
  await writeFile(table, `import { split } from './split.ts';\n${listed}`);

  // Vitest would take many times as long over a second copy of every module.
  await build({
    absWorkingDir: copy,
    entryPoints: ['test/support/purser.ts'],
    outdir: 'bundle',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    plugins: [keepUrls],
  });
  const { startPurser } = createRequire(import.meta.url)(join(copy, 'bundle/purser.js'));
  purser = await startPurser({
    env: {
      SIGNER_MAX_AMOUNTS: 'XLM=30',
      SIGNER_DAILY_AMOUNTS: 'XLM=50',
      APPROVER_KEYS: `ann=${ann.pin}`,
      SIGNED_APPROVAL_FROM: 'XLM=25',
    },
  });
  bob = purser.others.account().publicKey();
  agent = await newAgent({ maxTxAmount: '20', dailySpendingLimit: '22', approvalThreshold: '10' });
});

afterAll(async () => {
  await purser?.stop();
  await rm(copy, { recursive: true });
});

test('a new kind pays each leg, and its budget counts their sum', async () => {
  const before = purser.sandbox.balance(bob);
  expect(await agent.split('1', '2')).toMatchObject({ status: 'confirmed' });
  expect([agent.received(), purser.sandbox.balance(bob) - before]).toEqual([XLM(1), XLM(2)]);
  expect(await agent.split('10', '10')).toMatchObject({
    status: 'denied',
    decision: { rule: 'daily_limit' },
  });
});

test('the policy judges a new kind by its type, by its sum and by every payee', async () => {
  const ruleOf = ({ status, decision }) => [status, decision.rule];
  expect(ruleOf(await agent.split('11', '11'))).toEqual(['denied', 'max_amount']);
  const stranger = purser.others.account().publicKey();
  expect(ruleOf(await agent.split('1', '1', stranger))).toEqual(['denied', 'destination']);
  const other = await newAgent({}, { allowedTypes: ['payment'] });
  expect(ruleOf(await other.split('1', '1'))).toEqual(['denied', 'type']);
});

test('the approval page shows each leg of a new kind, and knows whom it has paid before', async () => {
  const asking = await newAgent({ approvalThreshold: '10' }, { unknownDestination: 'requires_approval' });
  await asking.split('1', '1');
  const stranger = purser.others.account().publicKey();
  const waiting = await asking.split('6.25', '7.75', stranger);
  expect(waiting).toMatchObject({ status: 'awaiting_approval', decision: { rule: 'approval_threshold' } });

  const approver = await asking.approver();
  const { text } = await (await signedIn(purser, approver.key)).get(`/approvals/${waiting.approvalId}`);
  const shown = text.replace(/<[^>]*>|\s/g, '');
  expect(shown).toContain(`Transfer6.25XLMtothisaddress${asking.payee}`);
  expect(shown).toContain(`Transfer7.75XLMtothisaddress${stranger}`);
  expect(text.match(/first payment/gi)).toHaveLength(1);

  await approve(approver, waiting);
  await asking.reaches(waiting.id, 'confirmed');
});

test('the signer holds a new kind to its pinned approvers and to both ceilings', async () => {
  const limits = { maxTxAmount: '900', dailySpendingLimit: '900', approvalThreshold: '900' };
  async function signedFor(payer, ...amounts) {
    const approver = await payer.approver('ann');
    const { id, status, approvalId, intentHash } = await payer.split(...amounts);
    expect(status).toBe('awaiting_approval');
    const { message } = (await approver.get(`/v1/approvals/${approvalId}`)).body;
    expect(message).toContain(`Share: ${amounts[1]}.0000000 XLM to ${bob}`);
    await approver.post(`/v1/approvals/${approvalId}/approve`, { intentHash, signature: ann.sign(message) });
    // A refused intent fails only once its envelope has expired. The signer's log says so at once.
    return eventually(async () => {
      const refusal = purser.logs.find((line) => line.includes('signer_refused') && line.includes(id));
      return refusal ? JSON.parse(refusal).code : (await payer.read(id)).status === 'confirmed' && 'paid';
    }, 'the signer’s answer');
  }
  const [once, twice] = await Promise.all([newAgent(limits), newAgent(limits)]);
  expect(await signedFor(once, '15', '16')).toBe('amount_ceiling');
  expect(await signedFor(twice, '13', '14')).toBe('paid');
  expect(await signedFor(twice, '13', '14')).toBe('daily_ceiling');
  expect([once.received(), twice.received()]).toEqual([0n, XLM(13)]);
});

test('a new kind compiles, and does not without its plan', async () => {
  expect(await typecheck()).toBe('compiles');
  await writeFile(join(copy, 'lib/kinds/split.ts'), module.replace(/^ {2}plan:.*?^ {2}\}\),\n/ms, ''));
  const alone = { extends: './tsconfig.json', include: ['lib/kinds/split.ts'] };
  await writeFile(join(copy, 'alone.json'), JSON.stringify(alone));
  expect(await typecheck('-p', 'alone.json')).toMatch(/split\.ts.*Property 'plan' is missing/s);
}, 180_000);
