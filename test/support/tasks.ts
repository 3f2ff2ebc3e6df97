import { caller } from './http.ts';
import { WAIT } from './purser.ts';

/** Limits on XLM, as in `xlm({ daily: '5' })`. */
export const xlm = (windows) => ({
  XLM: Object.fromEntries(Object.entries(windows).map(([name, limit]) => [`${name}SpendingLimit`, limit])),
});

/** Starts a task of `agent`'s as `maker`, which is the agent, a task or an owner. */
export async function startTask({ url }, agent, fields = {}, maker = agent.api) {
  const asked = { name: 'job', limits: xlm({ total: '5' }), expiresInSeconds: 3600, ...fields };
  const { status, body, text } = await maker.post(`${agent.path}/tasks`, asked);
  if (status !== 201) throw new Error(text);
  const api = caller(url, body.apiKey);
  const payment = (amount, extra) => ({
    type: 'payment',
    destination: 'alice',
    asset: 'XLM',
    amount,
    ...extra,
  });
  return {
    ...body,
    api,
    pay: (amount, extra, headers) =>
      api.post(`${agent.path}/intents`, payment(amount, extra), { ...WAIT, ...headers }),
  };
}

/** A payment's status, or the scope and the rule that denied it. */
export const outcome = ({ body }) =>
  body.code === undefined ? body.status : [body.scope ?? [], body.rule ?? body.code].flat().join(' ');

/** One after the other. */
export async function outcomes(payer, ...amounts) {
  const all = [];
  for (const amount of amounts) all.push(outcome(await payer.pay(amount)));
  return all;
}
