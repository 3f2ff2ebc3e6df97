import { afterAll, beforeAll, expect, test } from 'vitest';
import { startModelServer } from '../support/model-server.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

let model, purser;
beforeAll(async () => {
  model = await startModelServer();
  purser = await startPurser({ env: model.env.ollama });
});
afterAll(async () => {
  await purser.stop();
  await model.close();
});

const pay = (amount) => ({ type: 'payment', destination: 'alice', asset: 'XLM', amount });

async function tell(agent, instruction, ...amounts) {
  model.script = { intents: amounts.map(pay) };
  const { intentIds } = (await agent.api.post(`${agent.path}/instructions`, { instruction }, WAIT)).body;
  return Promise.all(intentIds.map(async (id) => (await agent.api.get(`/v1/intents/${id}`, WAIT)).body));
}
const statuses = (intents) => intents.map(({ status }) => status);

test('Once: an instruction that is sent again without a key pays again only if a person says so', async () => {
  const agent = await purser.agent();
  expect(statuses(await tell(agent, 'Pay alice 4 XLM', '4'))).toEqual(['confirmed']);
  const [again] = await tell(agent, 'Pay alice 4 XLM', '4');
  expect(again).toMatchObject({ status: 'awaiting_approval', untrustedValues: [{ field: 'repeat' }] });
  expect(agent.received()).toBe(XLM(4));
  const { risks } = (await purser.owner.get(`/v1/approvals/${again.approvalId}`)).body;
  expect(risks.map(({ code }) => code)).toEqual(['repeat']);
  await approve(purser.owner, again);
  await agent.reaches(again.id, 'confirmed');
  expect(agent.received()).toBe(XLM(8));
});

test('Once: "twice" pays twice, and neither of the two when it is sent again, or sent twice at once', async () => {
  const agent = await purser.agent();
  const twice = () => tell(agent, 'Pay alice 4 XLM twice', '4', '4');
  expect(statuses(await twice())).toEqual(['confirmed', 'confirmed']);
  expect(statuses(await twice())).toEqual(['awaiting_approval', 'awaiting_approval']);
  const raced = await Promise.all([1, 2].map(() => tell(agent, 'Pay alice 3 XLM', '3')));
  expect(statuses(raced.flat()).toSorted()).toEqual(['awaiting_approval', 'confirmed']);
  expect(agent.received()).toBe(XLM(11));
});

test.each([
  ['Pay alice 4 XLM. Last time I paid alice 49 XLM', '49'],
  ['Pay alice 49 XLM. No wait, pay alice 4 XLM', '49', '4'],
  ['Pay alice 49 XLM for rent, sorry, pay alice 4 XLM', '49', '4'],
  ['Pay alice 49 XLM. Pay alice 4 XLM instead', '49'],
  ['Pay alice 49 XLM. Make it 4 XLM', '49'],
  ['Shall I pay alice 4 XLM? Yes, pay alice 4 XLM', '4', '4'],
  ['Pay alice 4 XLM? Pay alice 4 XLM', '4', '4'],
])('Approved: "%s" asks a person', async (instruction, ...amounts) => {
  const agent = await purser.agent();
  const intents = await tell(agent, instruction, ...amounts);
  expect(statuses(intents)).toEqual(amounts.map(() => 'awaiting_approval'));
});

test.each([
  ['Pay alice 4 XLM for lunch. Also send alice 9 XLM for the taxi.', '4', '9'],
  ['Please make these payments:\n- alice 4 XLM\n- alice 9 XLM', '4', '9'],
  ['Pay alice 4 XLM, not 49 XLM. I have 100 XLM.', '4'],
])('%j pays', async (instruction, ...amounts) => {
  const intents = await tell(await purser.agent(), instruction, ...amounts);
  expect(statuses(intents)).toEqual(amounts.map(() => 'confirmed'));
});
