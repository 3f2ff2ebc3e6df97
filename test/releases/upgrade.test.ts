import { Transaction } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createClient } from '../../lib/client/index.ts';
import { toStroops } from '../../lib/core/amount.ts';
import { INTENT_STATUSES } from '../../lib/core/status.ts';
import { settledStatement } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import { expectPaidOnce, paymentsOf } from '../support/ledger-checks.ts';
import { accepted, payment } from '../support/lived-in.ts';
import { missingPostgres } from '../support/postgres.ts';
import { approve } from '../support/purser.ts';
import { missingSoroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';
import { expectChainFrom } from './chains.ts';
import { killInEveryStatus } from './every-status.ts';
import { cleanUp } from './kept.ts';
import { deployOldRelease } from './old-deployment.ts';
import { missingHistory, unpackOldRelease } from './source.ts';

const UNPAID = ['denied', 'failed', 'rejected', 'cancelled', 'expired'];
const FOR_A_PERSON = ['awaiting approval', 'awaiting a signature', 'dead letter'];

// The tests are one story, in order. The new server is judged only through HTTP and the ledger.
describe.skipIf(missingPostgres() || missingHistory() || missingSoroban())(
  'after a 0.1.0 server is killed with payments in every status, the new one',
  () => {
    const cleanups = [];
    let deployment, server, agents, requests, heads, sell, treasuryBefore;

    const read = (name) => requests[name].agent.read(requests[name].id);
    const confirmed = (name) =>
      requests[name].agent.reaches(requests[name].id, 'confirmed').catch(async () => {
        throw new Error(`"${name}" was not confirmed: ${JSON.stringify(await read(name))}`);
      });
    const heldBy = async (agent) => toStroops((await agent.budget()).data[0].held);

    beforeAll(async () => {
      const release = await unpackOldRelease();
      cleanups.push(release.remove);
      deployment = await deployOldRelease(release, cleanups, { CHANNEL_ACCOUNTS: '1', MAX_ATTEMPTS: '4' });
      const { faults, ledger, sandbox, treasury } = deployment;
      treasuryBefore = sandbox.balance(treasury);
      ({ agents, requests, heads, sell } = await killInEveryStatus(deployment));

      ledger.setQuick(true);
      await sell('x402, taken meanwhile');
      ledger.setQuick(false);
      faults.heal();
      faults.lost.add(requests['never to land'].was.txHash);
      server = await deployment.startNew({ CHANNEL_ACCOUNTS: '1' });
    }, 240_000);
    afterAll(() => cleanUp(cleanups));

    test('begins from every status', () =>
      expect(new Set(Object.values(requests).map(({ was }) => was.status))).toEqual(
        new Set(INTENT_STATUSES),
      ));

    test('leaves what had ended, or waited for a person, as it was', async () => {
      for (const name of ['confirmed', ...UNPAID, ...FOR_A_PERSON])
        expect(await read(name), name).toMatchObject(requests[name].was);
      expect(await Promise.all([agents.asking, agents.wallet, agents.dead].map(heldBy))).toEqual(
        [70, 12, 11].map(XLM),
      );
    });

    test('follows the x402 entries that were live', async () => {
      const { paymentHeader } = requests['x402, live'].was;
      expect(await read('x402, live')).toMatchObject({ status: 'submitted', paymentHeader });
      expect(await heldBy(agents.buying)).toBeGreaterThanOrEqual(XLM(1));
      deployment.ledger.setQuick(true);
      await sell('x402, live');
      for (const name of ['x402, taken meanwhile', 'x402, live']) await confirmed(name);
    });

    test('pays what was under way, with nobody’s help', async () => {
      const { txHash } = requests['landed unseen'].was;
      expect(await confirmed('landed unseen')).toMatchObject({ txHash });
      const waiting = [...UNPAID, ...FOR_A_PERSON, 'never to land'];
      for (const name of Object.keys(requests)) if (!waiting.includes(name)) await confirmed(name);
    }, 120_000);

    test('pays what a person then approves, signs or retries', async () => {
      const { owner } = deployment;
      await accepted(approve(owner, requests['awaiting approval'].was));
      await accepted(owner.post(`/v1/intents/${requests['dead letter'].id}/retry`));

      const path = `/v1/intents/${requests['awaiting a signature'].id}`;
      const { envelopeXdr, networkPassphrase } = await accepted(owner.post(`${path}/envelope`));
      const transaction = new Transaction(envelopeXdr, networkPassphrase);
      transaction.sign(agents.wallet.key);
      await accepted(owner.post(`${path}/signature`, { envelopeXdr: transaction.toXdr() }));
      for (const name of FOR_A_PERSON) await confirmed(name);
    });

    test('replaces an envelope of 0.1.0’s that the ledger has outlived', async () => {
      const { txHash } = requests['never to land'].was;
      deployment.ledger.outlive(deployment.faults.offered.get(txHash));
      expect((await confirmed('never to land')).txHash).not.toBe(txHash);
    });

    test('knows every old idempotency key, and the reference', async () => {
      for (const [name, { id, send }] of Object.entries(requests)) {
        const { body } = await send();
        expect(body.id ?? body.intentId, name).toBe(id);
      }
      expect((await requests.queued.send({ amount: '14' })).status).toBe(422);
      const again = await agents.ended.submit('1.5', { reference: 'INV-1' });
      expect([again.status, again.body.intentId]).toEqual([409, requests.confirmed.id]);
    });

    test('has paid each exactly once, and its budgets equal the ledger', async () => {
      const { sandbox, treasury } = deployment;
      const { buying, withdrawing, ...paying } = agents;
      for (const agent of Object.values(paying)) {
        const names = Object.keys(requests).filter((name) => requests[name].agent === agent);
        const paid = names.filter((name) => !UNPAID.includes(name));
        await expectPaidOnce(sandbox, agent, await Promise.all(paid.map(read)));
      }

      expect(buying.received()).toBe(XLM(2));
      expect(sandbox.balance(treasury) - treasuryBefore).toBe(XLM(8));
      expect(paymentsOf(sandbox, withdrawing.address)).toHaveLength(1);
      // A withdrawal is no spending of the agent's.
      for (const [agent, spent] of [
        [buying, XLM(2)],
        [withdrawing, 0n],
      ]) {
        const { data, fees } = await agent.budget();
        expect([data[0].spent, data[0].held, fees.held].map(toStroops)).toEqual([spent, 0n, 0n]);
      }
    });

    test('takes none of it for drift, and has every lane free for a new payment', async () => {
      for (const [name, agent] of Object.entries(agents)) {
        const { warnings } = await settledStatement(deployment, agent);
        const { status } = (await deployment.owner.get(agent.path)).body;
        expect([status, warnings.filter(({ code }) => code === 'gap')], name).toEqual(['active', []]);
      }
      const { data: lanes } = (await deployment.operator.get('/v1/lanes')).body;
      expect(lanes.filter(({ intentId }) => intentId !== null)).toEqual([]);
      const { id } = await accepted(agents.crowded.api.post(`${agents.crowded.path}/intents`, payment('1')));
      await agents.crowded.reaches(id, 'confirmed');
    });

    test('counts toward the signer’s daily ceiling what 0.1.0’s signer signed', async () => {
      // Of this agent's 100 XLM, the old signer has signed 7 and the new one 66.
      const { body } = await agents.crowded.submit('28');
      await eventually(() => server.output.stdout.includes('daily_ceiling'), 'the signer to refuse');
      // A refusal ends nothing until the envelope has expired.
      deployment.ledger.outlive({ maxTime: Math.ceil(Date.now() / 1000) + 150 });
      expect((await agents.crowded.reaches(body.id, 'failed')).error.code).toBe('signer_daily_ceiling');
    });

    test('carries each activity chain on from its old head', async () => {
      const [asOwner, asOperator] = [deployment.owner, deployment.operator].map(({ key }) =>
        createClient({ url: deployment.url, apiKey: key }),
      );
      for (const { id } of Object.values(agents))
        await expectChainFrom(asOwner.agents.activity(id), heads[id]);
      await expectChainFrom(asOperator.operator.activity(), heads.deployment);
    });
  },
);
