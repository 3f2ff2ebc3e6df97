import { handOut } from '../../agents/faucet.ts';
import { namedAssets, onNetwork } from '../../core/asset.ts';
import { PASSPHRASES } from '../../core/networks.ts';
import { waitFor } from '../../pipeline/wait.ts';
import { INTENT_TYPES } from '../../kinds/schema.ts';
import { createKeylessAgent } from '../../agents/agents.ts';
import { SYSTEM } from '../../pipeline/services.ts';
import { payeesOf } from '../../policy/payees.ts';
import { policySchema } from '../../policy/schema.ts';
import { fundByFriendbot } from '../../stellar/friendbot.ts';
import { addressOf, findAgent, statusOf } from '../../db/agents.ts';
import { readPolicy } from '../../db/policies.ts';
import { practiceKey, practiceOn } from './practice.ts';
import type { LocalPurser } from './server.ts';

export const STARTER = { agentId: 'starter', payee: 'coffee-shop' } as const;

const FUNDING_WAIT_SECONDS = 30;
const { USDC = '' } = namedAssets(PASSPHRASES.sandbox);
const LIMITS = { XLM: {}, USDC: { maxTxAmount: '100', dailySpendingLimit: '500', approvalThreshold: '50' } };

/**
 * Gives a new sandbox one funded agent with one payee, so that a first request can pay. Returns the
 * payee's address and whether it can be paid USDC, or null if the agent has since been changed so that the request would not work.
 */
export async function ensureStarter(
  { services, friendbotUrl }: LocalPurser,
  ownerId: string,
): Promise<{ payee: string; paysUsdc: boolean } | null> {
  const { db, ledger, runtime } = services;
  const shop = practiceKey(STARTER.payee);
  const read = (): ReturnType<typeof findAgent> => findAgent(db.sql, STARTER.agentId);
  if (!(await read())) {
    const policy = onNetwork(PASSPHRASES.sandbox, () =>
      policySchema.parse({
        limits: LIMITS,
        allowedDestinations: [{ address: shop.publicKey(), name: STARTER.payee }],
      }),
    );
    const starter = {
      id: STARTER.agentId,
      ownerId,
      name: 'Starter',
      capabilities: [...INTENT_TYPES],
      signer: 'managed' as const,
      policy,
    };
    await createKeylessAgent(services, SYSTEM, starter).catch(async (error: unknown) => {
      // Another process on this database may have made it first.
      if (!(await read())) throw error;
    });
  }
  const made = await read();
  if (made?.ownerId !== ownerId) return null;
  const policy = await readPolicy(db.sql, made);
  const payee = payeesOf(policy).find(({ name }) => name === STARTER.payee)?.address;
  if (payee === undefined) return null;
  const paysUsdc = payee === shop.publicKey() && policy.allowedAssets.includes(USDC);
  if (paysUsdc) await practiceOn(ledger, friendbotUrl, runtime).open(shop);
  else await fundByFriendbot({ url: friendbotUrl }, payee);
  const agent = await waitFor(
    runtime,
    FUNDING_WAIT_SECONDS,
    made,
    read,
    ({ funded, standing }) => funded || standing !== 'active',
  );
  if (statusOf(agent) !== 'active') return null;
  if (!paysUsdc) return { payee, paysUsdc };
  const address = addressOf(agent);
  const held = (await ledger.accounts([address], [USDC])).accounts.get(address)?.trustlines.get(USDC);
  const holds = held?.balance || (await handOut(services, [agent], USDC, '1000')).length;
  return { payee, paysUsdc: holds > 0 };
}
