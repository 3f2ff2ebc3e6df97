import * as z from 'zod';
import { formatAmount } from '../core/amount.ts';
import { describeIssues, refuseSecrets } from '../core/refusal.ts';
import { entryLifetime } from './entry.ts';
import { type AgentKind, type Chain, invalid } from './kind.ts';
import {
  asPurchase,
  buyerFields,
  echoSchema,
  networkIdOf,
  purchaseFields,
  purchaseWords,
  refuseWallet,
  transferOf,
} from './purchase.ts';
import { echoOf, encodePaymentHeader } from './x402-header.ts';
import { decodeHeader, paymentRequiredSchema, x402TermsSchema } from './x402-terms.ts';

export const x402Schema = z.strictObject({
  type: z.literal('x402'),
  paymentRequired: z
    .union([z.string(), paymentRequiredSchema])
    .describe('The PAYMENT-REQUIRED header of the 402 reply, as it came or decoded.'),
  ...buyerFields,
});
type X402Request = z.output<typeof x402Schema>;

const schema = z.strictObject({
  type: z.literal('x402'),
  ...purchaseFields,
  accepted: x402TermsSchema,
  echo: echoSchema.optional(),
});
export type X402Intent = z.output<typeof schema>;

/** The first offer in an allowed asset or, for the policy to deny, the first that is on this network. */
function chooseOffer({ paymentRequired, ...request }: X402Request, chain: Chain): X402Intent {
  const { assets } = chain;
  const given = typeof paymentRequired === 'string' ? decodeHeader(paymentRequired) : paymentRequired;
  if (typeof given === 'string')
    throw invalid('paymentRequired: must be a PAYMENT-REQUIRED header, which is JSON in base64');
  const required = paymentRequiredSchema.safeParse(given);
  if (!required.success) throw invalid(`paymentRequired: ${describeIssues(required.error)}`);
  const { accepts, resource } = required.data;
  const network = networkIdOf(chain);
  const offers = accepts.filter((offer) => offer.scheme === 'exact' && offer.network === network);
  if (offers.length === 0) throw invalid(`paymentRequired: offers no "exact" payment on ${network}`);

  const allowed = offers.find(({ asset }) => typeof asset === 'string' && assets.has(asset));
  const terms = x402TermsSchema.safeParse(allowed ?? offers[0]);
  if (!terms.success) throw invalid(`paymentRequired: ${describeIssues(terms.error)}`);
  const echo = echoOf(required.data, request.resource);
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
    resource: request.resource ?? resource?.url,
    echo,
  };
}

export const x402 = {
  type: 'x402',
  name: 'x402 payment',
  request: x402Schema,
  schema,
  legsAt: '$',
  byEntry: true,

  async resolveOnChain(request, chain) {
    refuseWallet(chain, 'x402');
    return chooseOffer(request, chain);
  },

  fromAccount: (intent, account) => ({ ...intent, account }),

  plan: (intent) => ({
    carrier: {
      type: 'entry',
      operation: transferOf(intent),
      lifetime: entryLifetime(intent.accepted.maxTimeoutSeconds),
      header: (intentHash, transactionXdr) => encodePaymentHeader(intent, intentHash, transactionXdr),
    },
    ...asPurchase(intent),
  }),

  words: (intent) => ({ ...purchaseWords(intent, 'x402'), sellerSays: intent.resource }),
} satisfies AgentKind<X402Intent, X402Request>;
