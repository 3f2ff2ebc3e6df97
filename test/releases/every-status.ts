import { mkdir, rename, rmdir } from 'node:fs/promises';
import { Keypair } from '@stellar/stellar-sdk/base';
import { settle } from '../support/books.ts';
import { caller, eventually } from '../support/http.ts';
import { accepted, offerOf, payment } from '../support/lived-in.ts';
import { query } from '../support/postgres.ts';
import { approve } from '../support/purser.ts';
import { soroban } from '../support/soroban.ts';

// Brings a 0.1.0 server to a payment in every status, and kills it. The SQL here is 0.1.0's.

const MANAGED = ['ended', 'asking', 'crowded', 'unseen', 'expiring', 'dead', 'withdrawing'];
const LAST = ['signed', 'unsigned', 'building'];

async function walletAgent(deployment) {
  const key = deployment.others.account();
  const agent = await deployment.agent({}, { signer: 'wallet', stellarAddress: key.publicKey() });
  return { ...agent, key };
}

async function createAgents(deployment) {
  const agents = {
    wallet: await walletAgent(deployment),
    buying: await deployment.agent({ allowedTypes: ['x402'] }, { capabilities: ['x402'] }),
  };
  const unknown = { unknownDestination: 'requires_approval' };
  await Promise.all(
    [...MANAGED, ...LAST].map(async (name) => (agents[name] = await deployment.agent(unknown))),
  );
  const hasChannel = async () =>
    (await deployment.operator.get('/v1/lanes')).body.data.some(({ kind }) => kind === 'channel');
  await eventually(hasChannel, 'the channel');
  return agents;
}

/** Sends each request under its name as the idempotency key, and keeps it to be sent again. */
function requester({ url, owner }, requests) {
  return async (name, agent, body, status, route = 'intents') => {
    const who = route === 'intents' ? caller(url, agent.api.key) : owner;
    const send = (changes) =>
      who.post(`${agent.path}/${route}`, { ...body, ...changes }, { 'idempotency-key': name });
    const reply = await send();
    const id = reply.body.id ?? reply.body.intentId;
    requests[name] = { id, agent, send };
    if (!id) throw new Error(`${name}: ${reply.text}`);
    return agent.reaches(id, status).catch(async () => {
      throw new Error(`${name} never became ${status}: ${JSON.stringify(await agent.read(id))}`);
    });
  };
}

async function endSome({ owner, sandbox }, { ended, buying }, ask, purchase) {
  await ask('confirmed', ended, { ...payment('1.5'), reference: 'INV-1' }, 'confirmed');
  await ask('denied', ended, payment('101'), 'denied');
  await ask('failed', ended, { ...payment('2'), destination: Keypair.random().publicKey() }, 'failed');
  const { approvalId } = await ask('rejected', ended, payment('51'), 'awaiting_approval');
  await accepted(owner.post(`/v1/approvals/${approvalId}/reject`, {}));
  const { id } = await ask('cancelled', ended, payment('52'), 'awaiting_approval');
  await accepted(owner.post(`/v1/intents/${id}/cancel`));
  const unsold = await ask('expired', buying, purchase('expired'), 'submitted');
  sandbox.skip(100);
  await buying.reaches(unsold.id, 'expired');
}

/** One agent's payments take its own lane and the only channel, and two more wait for one. */
async function crowdTheLanes({ owner, faults, databaseUrl }, { crowded }, ask) {
  const large = await ask('approved', crowded, payment('60'), 'awaiting_approval');
  faults.lost.add(crowded.address);
  await ask('not landed', crowded, payment('3'), 'submitted');
  await ask('not landed either', crowded, payment('4'), 'submitted');
  await ask('waiting for a lane', crowded, payment('5'), 'queued');
  await accepted(approve(owner, large));
  const waiting = () => query(databaseUrl, 'select from intents where waiting_for_lane');
  await eventually(async () => (await waiting()).length === 2, 'two to wait for a lane');
}

async function loseSubmissions({ faults, sandbox }, { unseen, expiring, withdrawing }, ask) {
  faults.unseen.add(unseen.address);
  faults.lost.add(expiring.address).add(withdrawing.address);
  const { txHash } = await ask('landed unseen', unseen, payment('6'), 'submitted');
  await ask('never to land', expiring, payment('7'), 'submitted');
  await ask('withdrawal', withdrawing, { asset: 'XLM', amount: '8' }, 'submitted', 'withdrawals');
  await eventually(() => sandbox.transactions().some(({ hash }) => hash === txHash), 'one to land');
}

/** Returns what undoes the two faults, once the server is dead. */
async function stopAtTheSigner({ databaseUrl, signerMemory, old }, { signed, unsigned }, ask) {
  await query(
    databaseUrl,
    `create trigger lose_answer before update on intents for each row
     when (new.agent_id = '${signed.id}' and new.status = 'submitted') execute function refuse_change('lost')`,
  );
  await ask('signed, the answer lost', signed, payment('9'), 'signing');
  await eventually(() => old.output().includes('is refused: lost'), 'the signer to sign');

  // A signer that cannot write its memory never answers.
  await rename(signerMemory, `${signerMemory}.aside`);
  // The signer may make the file anew meanwhile.
  await eventually(() =>
    mkdir(signerMemory).then(
      () => true,
      () => rename(signerMemory, `${signerMemory}.stray`),
    ),
  );
  await ask('not signed', unsigned, payment('10'), 'signing');
  return async () => {
    await query(databaseUrl, 'drop trigger lose_answer on intents');
    await rmdir(signerMemory);
    await rename(`${signerMemory}.aside`, signerMemory);
  };
}

/** Returns the agents, and by name each request with the intent that 0.1.0 showed last. */
export async function killInEveryStatus(deployment) {
  const { faults, ledger, owner, operator, databaseUrl } = deployment;
  const agents = await createAgents(deployment);
  const { asking, wallet, dead, buying, building } = agents;
  const chain = soroban(ledger.url);
  const requests = {};
  const ask = requester(deployment, requests);
  const purchase = (what) => ({
    type: 'x402',
    paymentRequired: offerOf(chain.xlm, buying.payee),
    reason: what,
  });
  const seller = { ...buying, alice: deployment.others.account() };
  const sell = (name, paymentHeader = requests[name].was.paymentHeader) =>
    settle({ ...seller, read: async () => ({ paymentHeader }) }, chain);

  faults.unread.add(dead.address);
  await Promise.all([
    endSome(deployment, agents, ask, purchase),
    ask('dead letter', dead, payment('11'), 'dead_letter'),
    ask('awaiting approval', asking, payment('70'), 'awaiting_approval'),
    ask('awaiting a signature', wallet, payment('12'), 'awaiting_signature'),
  ]);
  await crowdTheLanes(deployment, agents, ask);
  await loseSubmissions(deployment, agents, ask);

  // An x402 entry lives for some fifty ledgers.
  ledger.setQuick(false);
  for (const name of ['x402, taken meanwhile', 'x402, live'])
    await ask(name, buying, purchase(name), 'submitted');
  const repair = await stopAtTheSigner(deployment, agents, ask);
  faults.hung.add(building.address);
  const { id } = await ask('queued', building, payment('13'), 'queued');
  const leases = () => query(databaseUrl, 'select from lanes where intent_id = $1', [id]);
  await eventually(async () => (await leases()).length > 0, 'it to take its lane');

  for (const request of Object.values(requests)) request.was = await request.agent.read(request.id);
  const headOf = async (who, path) => (await who.get(`${path}/activity?limit=1`)).body.data[0].hash;
  const heads = { deployment: await headOf(operator, '/v1') };
  for (const agent of Object.values(agents)) heads[agent.id] = await headOf(owner, agent.path);

  await deployment.old.kill();
  await repair();
  return { agents, requests, heads, sell };
}
