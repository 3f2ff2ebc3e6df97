import { eq } from 'drizzle-orm';
import { XLM } from '../core/asset.ts';
import { Refusal } from '../core/refusal.ts';
import type { AgentAccount } from '../stellar/soroban/account.ts';
import type { TokenBalance } from '../stellar/soroban/storage.ts';
import { addressOf, assertNotDeactivated } from '../db/agents.ts';
import { readPolicy } from '../db/policies.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { historyCursors } from '../db/schema/movements.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import { openingAtLink } from '../settlement/history/opening.ts';
import { sorobanFor } from '../pipeline/rpc.ts';
import type { Services } from '../pipeline/services.ts';
import type { Actor } from '../db/chain.ts';

export interface Link {
  contractAddress: string;
  /** Of the code that the caller built. Two compilers give two hashes, so Purser knows none itself. */
  wasmHash?: string | undefined;
}

function assertLinkable(agent: Agent, wanted: string): void {
  const { signer, address, contractAddress } = agent;
  if (signer !== 'contract')
    throw new Refusal(
      409,
      'wrong_signer',
      'Only an agent made with the signer "contract" takes an account contract.',
    );
  if (contractAddress !== null && contractAddress !== wanted)
    throw new Refusal(
      409,
      'already_linked',
      `This agent’s account contract is ${contractAddress}, for good.`,
    );
  assertNotDeactivated(agent);
  if (address === null) throw new Refusal(409, 'no_account', 'This agent has no key yet. Try again shortly.');
}

async function inspect(services: Services, agent: Agent, link: Link): Promise<AgentAccount> {
  const { guardsPayments, readAgentAccount } = await import('../stellar/soroban/account.ts');
  const [soroban, key] = [sorobanFor(services), addressOf(agent)];
  const unfit = (why: string): Refusal => new Refusal(422, 'unfit_contract', `contractAddress: ${why}.`);
  const account = await readAgentAccount(soroban, link.contractAddress);
  if (!account) throw unfit('is not an AgentAccount contract on this network');
  const { wasmHash, owner, permission } = account;
  if (link.wasmHash !== undefined && link.wasmHash !== wasmHash) throw unfit(`runs other code, ${wasmHash}`);
  if (permission?.key !== key) throw unfit(`does not grant this agent’s key, ${key}`);
  if (owner === key) throw unfit('is owned by the agent’s own key, which could lift its limits');
  if (permission.expiresAt <= (await services.watch.head()).closeTime)
    throw unfit('has a permission that has expired. Grant a new one');
  if (!(await guardsPayments(soroban, link.contractAddress, key)))
    throw unfit('does not refuse a payment as an AgentAccount does');
  return account;
}

/** Once. Giving the same contract again changes nothing. */
export async function linkAccount(
  services: Services,
  agent: Agent,
  actor: Actor,
  link: Link,
): Promise<Agent> {
  const { contractAddress } = link;
  if (agent.contractAddress === contractAddress) return agent;
  assertLinkable(agent, contractAddress);
  const { wasmHash, owner } = await inspect(services, agent, link);
  const opening = await openingAtLink(services, agent, contractAddress);
  return changeAgent(services, agent.id, actor, async ({ locked }) => {
    assertLinkable(locked.agent, contractAddress);
    if (locked.agent.contractAddress !== null) return locked.agent;
    if ((await locked.tx.$count(agents, eq(agents.contractAddress, contractAddress))) > 0)
      throw new Refusal(
        409,
        'address_taken',
        'contractAddress: was given to another agent. Deploy a new one.',
      );
    await locked.changeAgent({ contractAddress });
    await locked.tx.insert(historyCursors).values(opening);
    locked.record({ event: 'agent.contract_set', details: { contractAddress, wasmHash, owner } });
    return locked.agent;
  });
}

/** What an account contract holds of XLM, and of each asset that the agent's policy allows. */
export async function readContractFunds(
  services: Services,
  agent: Agent,
  contractAddress: string,
): Promise<(TokenBalance & { asset: string })[]> {
  const [{ tokenOf }, { readHoldings }] = await Promise.all([
    import('../kinds/xdr/assets.ts'),
    import('../stellar/soroban/storage.ts'),
  ]);
  const assets = [...new Set([XLM, ...(await readPolicy(services.db.sql, agent)).allowedAssets])];
  const tokens = assets.map((asset) => tokenOf(asset, services.config.networkPassphrase));
  const balances = await readHoldings(sorobanFor(services), contractAddress, tokens);
  return balances.map((balance, place) => ({ ...balance, asset: assets[place] as string }));
}
