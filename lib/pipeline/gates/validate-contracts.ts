import { formatAmount } from '../../core/amount.ts';
import {
  type AuthorisedCall,
  authorisedCallSchema,
  type Call,
  withMoves,
} from '../../kinds/contract-call.ts';
import { describeIssues, notFound, Refusal, refuseSecrets } from '../../core/refusal.ts';
import type { ContractCallIntent, IntentRequest, X402Intent } from '../../kinds/schema.ts';
import { findSecret } from '../../core/secrets.ts';
import { decodeHeader, paymentRequiredSchema, x402TermsSchema } from '../../kinds/x402.ts';
import { echoOf } from '../../kinds/x402-header.ts';
import { allowsCall } from '../../policy/evaluate.ts';
import { assetsByToken } from '../../stellar/assets.ts';
import { NETWORK_NAMES, PASSPHRASES } from '../../stellar/networks.ts';
import { authorisesExactly, isBySource } from '../../stellar/soroban/authorisation.ts';
import type { Soroban } from '../../stellar/soroban/soroban.ts';
import { fromInvocation } from '../../stellar/soroban/values.ts';
import { findAgent, personSigns, statusOf } from '../../db/agents.ts';
import { readPolicy } from '../../db/policies.ts';
import { refuseWithoutHost } from '../contract-host.ts';
import { sorobanFor } from '../rpc.ts';
import type { Services } from '../services.ts';
import { invalid } from './validate.ts';

// Gate 1, for the intents that need Stellar's XDR.

const MAX_TREE_BYTES = 40_000;

type X402Request = Extract<IntentRequest, { type: 'x402' }>;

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

/** The first offer in an allowed asset or, for the policy to deny, the first that is on this network. */
function chooseOffer(
  { paymentRequired, ...request }: X402Request,
  passphrase: string,
  assets: Map<string, string>,
): X402Intent {
  const given = typeof paymentRequired === 'string' ? decodeHeader(paymentRequired) : paymentRequired;
  if (typeof given === 'string')
    throw invalid('paymentRequired: must be a PAYMENT-REQUIRED header, which is JSON in base64');
  const required = paymentRequiredSchema.safeParse(given);
  if (!required.success) throw invalid(`paymentRequired: ${describeIssues(required.error)}`);
  const { accepts, resource } = required.data;
  const network = `stellar:${NETWORK_NAMES.find((name) => PASSPHRASES[name] === passphrase)}`;
  const offers = accepts.filter((offer) => offer.scheme === 'exact' && offer.network === network);
  if (offers.length === 0) throw invalid(`paymentRequired: offers no "exact" payment on ${network}`);

  const allowed = offers.find(({ asset }) => typeof asset === 'string' && assets.has(asset));
  const terms = x402TermsSchema.safeParse(allowed ?? offers[0]);
  if (!terms.success) throw invalid(`paymentRequired: ${describeIssues(terms.error)}`);
  const echo = echoOf(required.data);
  refuseSecrets(
    { paymentRequired: { accepted: terms.data, resource: resource?.url, echo } },
    'invalid_intent',
  );
  const { payTo, asset, amount } = terms.data;
  return {
    ...request,
    destination: payTo,
    asset: assets.get(asset) ?? asset,
    amount: formatAmount(BigInt(amount)),
    accepted: terms.data,
    resource: resource?.url,
    echo,
  };
}

export async function resolveOnChain(
  services: Services,
  agentId: string,
  request: Extract<IntentRequest, { type: 'contract_call' | 'x402' }>,
): Promise<ContractCallIntent | X402Intent> {
  const { db, config } = services;
  const soroban = sorobanFor(services);
  await refuseWithoutHost(services);
  const agent = await findAgent(db.sql, agentId);
  if (!agent) throw notFound('agent');
  const policy = await readPolicy(db.sql, agent);
  const assets = assetsByToken(policy.allowedAssets, config.networkPassphrase);

  if (request.type === 'x402') {
    if (personSigns(agent))
      throw invalid('type: x402 needs a key that Purser holds, and this agent’s is a person’s');
    return chooseOffer(request, config.networkPassphrase, assets);
  }
  const address = agent.address ?? '';
  const call = { contractId: request.contractId, function: request.function, args: request.args };
  // What is sure to be denied costs the server nothing.
  const worthAsking =
    statusOf(agent) === 'active' && policy.allowedTypes.includes(request.type) && allowsCall(policy, call);
  const tree = worthAsking ? await recordTree(soroban, call, address) : null;
  return { ...request, authorises: withMoves(tree ?? [{ ...call, calls: [] }], address, assets) };
}
