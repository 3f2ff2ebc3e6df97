import { Keypair } from '@stellar/stellar-sdk/base';
import { Challenge } from 'mppx';
import { MAX_ENTRY_LEDGERS } from '../../lib/kinds/entry.ts';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { browser } from '../api/sign-in-browser.ts';
import { eventually } from './http.ts';
import { startModelServer } from './model-server.ts';
import { newPasskey } from './passkey.ts';
import { approve, startPurser, WAIT } from './purser.ts';
import { soroban } from './soroban.ts';
import { outsiders } from './stellar.ts';

const SITE = 'https://purser.example';
export const payment = (amount) => ({ type: 'payment', destination: 'alice', asset: 'XLM', amount });

export async function accepted(request) {
  const { status, body, text } = await request;
  if (status >= 400) throw new Error(text);
  return body;
}

export const offerOf = (asset, payTo, maxTimeoutSeconds = 300) => ({
  x402Version: 2,
  resource: { url: 'https://seller.example/report' },
  accepts: [
    {
      scheme: 'exact',
      network: 'stellar:sandbox',
      amount: '10000000',
      asset,
      payTo,
      maxTimeoutSeconds,
      extra: { areFeesSponsored: true },
    },
  ],
});

const chargeOf = (currency, recipient) =>
  Challenge.serialize({
    id: 'report',
    realm: 'seller.example',
    method: 'stellar',
    intent: 'charge',
    request: {
      amount: '10000000',
      currency,
      recipient,
      methodDetails: { network: 'stellar:sandbox', feePayer: true },
    },
  });

/** The registry's id is a setting, so the contracts go on the ledger before Purser starts. */
async function deployContracts(stateFile) {
  const served = await serveSandbox({ closeMs: 100, stateFile });
  const chain = soroban(served.url);
  const deployer = outsiders(served).account();
  const registry = await chain.deploy(deployer, 'agent_registry');
  const counter = await chain.deploy(deployer, 'counter');
  await served.stop();
  return { registry, counter, xlm: chain.xlm };
}

/** It aims at this Purser, and the notifier refuses such a target, so nothing is ever delivered. */
async function addWebhook({ owner, services, url }) {
  services.webhooks.allowPrivateTargets = true;
  await accepted(owner.post('/v1/webhooks', { url, events: ['intent.confirmed', 'agent.halted'] }));
  services.webhooks.allowPrivateTargets = false;
}

async function addPerson({ owner, url }, agent) {
  const { invitation } = await accepted(owner.post('/v1/people', { subject: 'Zoë', agentIds: [agent.id] }));
  const token = new URL(invitation.url).searchParams.get('token');
  const [tab, passkey] = [browser(url, { origin: SITE }), newPasskey(SITE)];
  const creation = await accepted(tab.post('/invite/options', { token }));
  await accepted(tab.post('/invite/passkey', { token, credential: passkey.create(creation) }));
  const assertion = await accepted(tab.post('/sign-in/passkey/options'));
  await accepted(tab.post('/sign-in/passkey', { credential: passkey.get(assertion) }));
  await accepted(browser(url, { origin: SITE }).signIn(owner.key));
}

async function spend(purser, agent, { counter, xlm }, usdc) {
  const { owner } = purser;
  const ends = async (status, intent, then) => {
    const sent = await agent.api.post(`${agent.path}/intents`, intent, WAIT);
    await then?.(sent.body);
    const id = sent.body.intentId ?? (await accepted(sent)).id;
    await agent.reaches(id, status).catch(async () => {
      throw new Error(`This never became ${status}: ${JSON.stringify(await agent.read(id))}`);
    });
  };
  const notes = {
    memo: { type: 'text', value: 'café' },
    reason: 'O’Neil’s "rent" \\ 🏠',
    reference: 'INV-1',
  };
  await ends('confirmed', { ...payment('12.3456789'), ...notes });
  await ends('confirmed', { type: 'trustline', asset: usdc.asset });
  await usdc.send(agent.address, '25');
  const args = [
    { type: 'address', value: agent.address },
    { type: 'u32', value: 3 },
  ];
  await ends('confirmed', { type: 'contract_call', contractId: counter, function: 'increment', args });
  for (const purchase of [
    { type: 'x402', paymentRequired: offerOf(xlm, agent.payee) },
    { type: 'mpp', challenge: chargeOf(xlm, agent.payee) },
  ])
    await ends('expired', purchase, () => purser.sandbox.skip(MAX_ENTRY_LEDGERS));
  await ends('denied', payment('101'));
  await ends('failed', { ...payment('1'), destination: 'nobody' });
  await ends('confirmed', payment('50'), (intent) => approve(owner, intent));
  await ends('rejected', payment('51'), ({ approvalId }) =>
    owner.post(`/v1/approvals/${approvalId}/reject`, { comment: 'Too much' }),
  );
  await ends('cancelled', payment('52'), ({ id }) => owner.post(`/v1/intents/${id}/cancel`));
  await ends('awaiting_approval', payment('53'));
  const payments = [{ destination: 'alice', asset: 'XLM', amount: '0.5' }];
  await accepted(agent.api.post(`${agent.path}/batches`, { payments }, WAIT));
  await accepted(owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount: '2' }, WAIT));
  await accepted(agent.api.post(`${agent.path}/instructions`, { instruction: 'Pay alice 5 XLM' }, WAIT));
  const schedule = { cron: '0 0 29 2 *', timeZone: 'Europe/Paris', intent: payment('1') };
  await accepted(agent.api.post(`${agent.path}/schedules`, schedule));
  await accepted(owner.put(`${agent.path}/top-up`, { asset: 'XLM', below: '1' }));
  await accepted(owner.post('/v1/agents', { name: 'sponsored', fundedBy: agent.id }));
}

async function retire({ owner }, agent) {
  await accepted(owner.patch(agent.path, { status: 'deactivated' }));
  const close = () => owner.post(`${agent.path}/close`, {}, WAIT);
  await eventually(async () => (await close()).body.status === 'confirmed', 'the account to close');
}

async function awaitWallet({ owner, others }, { policy }) {
  const fields = { name: 'wallet', signer: 'wallet', stellarAddress: others.account().publicKey(), policy };
  const { id } = await accepted(owner.post('/v1/agents', fields));
  await accepted(owner.post(`/v1/agents/${id}/intents`, payment('3'), WAIT));
}

/** A Purser in which every feature has been used. `stateFile` is where its ledger is kept. */
export async function startLivedIn(databaseUrl, stateFile) {
  const contracts = await deployContracts(stateFile);
  const model = await startModelServer({ intents: [payment('5')] });
  const env = {
    DATABASE_URL: databaseUrl,
    PUBLIC_URL: SITE,
    CHANNEL_ACCOUNTS: '1',
    REGISTRY_CONTRACT_ID: contracts.registry,
    RECOVERY_ADDRESS: Keypair.random().publicKey(),
    POLICY_DELAY_SECONDS: '86400',
    SIGNER_DAILY_FEES: '1000',
    ...model.env.ollama,
  };
  const purser = await startPurser({ env, faults: true, closeMs: 200, sandboxOptions: { stateFile } });
  const stop = () => purser.stop().finally(() => model.close());
  try {
    await addWebhook(purser);
    const usdc = purser.others.issuer();
    const alice = purser.others.account().publicKey();
    const limits = { maxTxAmount: '10', dailySpendingLimit: '20', approvalThreshold: '5' };
    const policy = {
      allowedTypes: ['payment', 'trustline', 'contract_call', 'x402', 'mpp'],
      allowedAssets: ['XLM', usdc.asset],
      limits: { XLM: { dailySpendingLimit: '100000' }, [usdc.asset]: limits },
      allowedDestinations: [
        { address: alice, name: 'alice' },
        { address: Keypair.random().publicKey(), name: 'nobody' },
      ],
      allowedContracts: [{ contractId: contracts.counter, functions: ['increment'] }],
      haltAfterFailures: null,
    };
    const agent = { ...(await purser.agent(policy, { persona: 'Pays the bills.' })), payee: alice };
    const retired = await purser.agent();
    await spend(purser, agent, contracts, usdc);
    await Promise.all([retire(purser, retired), awaitWallet(purser, agent), addPerson(purser, agent)]);
    await accepted(purser.owner.post(`/v1/keys/${(await agent.approver('dan')).id}/rotate`));
    const scoped = { XLM: { weeklySpendingLimit: '1000' } };
    await accepted(purser.owner.put('/v1/budgets/team', { limits: scoped }));
    await accepted(
      agent.api.post(`${agent.path}/tasks`, { name: 'job', limits: scoped, expiresInSeconds: 86_400 }),
    );
    await accepted(agent.setPolicy({ unknownDestination: 'requires_approval' }));
    return { ...purser, stop, main: agent, approver: await agent.approver(), contracts, asset: usdc.asset };
  } catch (error) {
    await stop();
    throw error;
  }
}
