import { notFound, Refusal } from '../../core/refusal.ts';
import { findSecret } from '../../core/secrets.ts';
import { findAgent, personSigns, statusOf } from '../../db/agents.ts';
import { readPolicy } from '../../db/policies.ts';
import { type AuthorisedCall, authorisedCallSchema, type Call } from '../../kinds/calls.ts';
import type { Chain } from '../../kinds/kind.ts';
import type { Conversion } from '../../kinds/plan.ts';
import type { IntentType } from '../../kinds/schema.ts';
import { assetsByToken } from '../../kinds/xdr/assets.ts';
import { authorisesExactly, isBySource } from '../../kinds/xdr/authorisation.ts';
import { fromInvocation } from '../../kinds/xdr/values.ts';
import { allowsCall } from '../../policy/evaluate.ts';
import type { Soroban } from '../../stellar/soroban/soroban.ts';
import { refuseWithoutHost } from '../contract-host.ts';
import { sorobanFor } from '../rpc.ts';
import type { Services } from '../services.ts';
import { findPath } from './market.ts';

// Gate 1, for the intents that need Stellar's XDR.

const MAX_TREE_BYTES = 40_000;

/** Null if the call fails, which gate 5 will say. The server's answer is outside input like any other. */
async function recordTree(
  soroban: Soroban,
  call: Call,
  agentAddress: string,
): Promise<AuthorisedCall[] | null> {
  const run = await soroban.simulate(call, agentAddress);
  if (!run.ok) return null;
  const entries = run.auth.filter(isBySource);
  const tree = entries.map(({ rootInvocation }) => fromInvocation(rootInvocation));
  const readable =
    Buffer.byteLength(JSON.stringify(tree)) <= MAX_TREE_BYTES &&
    tree.every((root) => authorisedCallSchema.safeParse(root).success) &&
    findSecret(tree) === null &&
    authorisesExactly(entries, tree);
  if (readable) return tree;
  const detail =
    'The call would authorise something that Purser cannot show or judge, such as creating a contract.';
  throw new Refusal(422, 'unsupported_authorisation', detail);
}

export async function chainFor(services: Services, agentId: string, type: IntentType): Promise<Chain> {
  const { db, config } = services;
  const soroban = sorobanFor(services);
  await refuseWithoutHost(services);
  const agent = await findAgent(db.sql, agentId);
  if (!agent) throw notFound('agent');
  const policy = await readPolicy(db.sql, agent);
  const agentAddress = agent.address ?? '';
  return {
    network: config.networkPassphrase,
    agentAddress,
    personSigns: personSigns(agent),
    now: services.runtime.now(),
    assets: assetsByToken(policy.allowedAssets, config.networkPassphrase),
    async authorisedBy(call) {
      // What is sure to be denied costs the server nothing.
      const worthAsking =
        statusOf(agent) === 'active' && policy.allowedTypes.includes(type) && allowsCall(policy, call);
      return worthAsking ? recordTree(soroban, call, agentAddress) : null;
    },
  };
}

export async function pathFor(
  { db, ledger }: Services,
  agentId: string,
  conversion: Conversion,
): Promise<string[]> {
  const agent = await findAgent(db.sql, agentId);
  if (!agent) throw notFound('agent');
  return findPath(ledger, conversion, (await readPolicy(db.sql, agent)).allowedAssets);
}
