// In your own project, import this from 'purser/client'.
import { createClient } from '../../lib/client/index.ts';

/** Gets a page as the agent whose key this is, and pays if the seller answers 402. */
export async function buy(page: string, wallet: { url: string; apiKey: string }): Promise<void> {
  const purser = createClient(wallet);
  const [agentId] = (await purser.me()).agentIds ?? [];
  if (!agentId) throw new Error('This is not an agent’s key.');

  // It takes the place of `fetch`. A higher price is denied, whatever the policy would allow.
  const payingFetch = purser.payingFetch(agentId, { maxAmount: '0.25' });
  const response = await payingFetch(page);
  const text = await response.text();
  if (!response.ok) throw new Error(`The seller answered ${response.status}. ${text}`);
  console.log(`Bought "${text}" at ${page}. Its payment: purser intents wait ${response.payment?.id}`);
}
