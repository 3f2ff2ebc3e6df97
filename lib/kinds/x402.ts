import * as z from 'zod';
import { addressSchema, contractIdSchema } from '../core/address.ts';
import { amountSchema, formatAmount } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import { NETWORK_NAMES, PASSPHRASES } from '../core/networks.ts';
import { describeIssues, refuseSecrets } from '../core/refusal.ts';
import { accountField, type AgentKind, type Chain, invalid, notes } from './kind.ts';
import { echoOf, encodePaymentHeader } from './x402-header.ts';
import {
  decodeHeader,
  echoSchema,
  entryLifetime,
  paymentRequiredSchema,
  resourceUrlSchema,
  x402TermsSchema,
} from './x402-terms.ts';

const expectations = {
  maxAmount: amountSchema.optional().describe('A higher price is denied.'),
  payTo: addressSchema.optional().describe('Another payee is denied.'),
};

export const x402Schema = z.strictObject({
  type: z.literal('x402'),
  paymentRequired: z
    .union([z.string(), paymentRequiredSchema])
    .describe('The PAYMENT-REQUIRED header of the 402 reply, as it came or decoded.'),
  ...expectations,
  ...notes,
});
type X402Request = z.output<typeof x402Schema>;

const schema = z.strictObject({
  type: z.literal('x402'),
  destination: addressSchema,
  asset: z.union([assetSchema, contractIdSchema]),
  amount: amountSchema,
  accepted: x402TermsSchema,
  resource: resourceUrlSchema.optional(),
  echo: echoSchema.optional(),
  account: accountField,
  ...expectations,
  ...notes,
});
export type X402Intent = z.output<typeof schema>;

/** The first offer in an allowed asset or, for the policy to deny, the first that is on this network. */
function chooseOffer(
  { paymentRequired, ...request }: X402Request,
  { network: passphrase, assets }: Chain,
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

export const x402 = {
  type: 'x402',
  name: 'x402 payment',
  request: x402Schema,
  schema,
  legsAt: '$',
  byEntry: true,

  async resolveOnChain(request, chain) {
    if (chain.personSigns)
      throw invalid('type: x402 needs a key that Purser holds, and this agent’s is a person’s');
    return chooseOffer(request, chain);
  },

  fromAccount: (intent, account) => ({ ...intent, account }),

  plan(intent) {
    const { type, destination, asset, amount, account, resource, maxAmount, payTo } = intent;
    return {
      carrier: {
        type: 'entry',
        operation: { type: 'transfer', from: account, to: destination, asset, amount },
        lifetime: entryLifetime(intent.accepted),
        header: (intentHash, transactionXdr) => encodePaymentHeader(intent, intentHash, transactionXdr),
      },
      quote: { maxAmount, payTo },
      // A seller may quote another price each time that it is asked, so a purchase goes by its URL.
      purchase: { type, destination, resource },
    };
  },

  words: ({ destination, asset, amount, resource }) => ({
    summary: (name) => `${amount} ${name(asset)} to ${destination}, by x402`,
    approval: [`Pay: ${amount} ${asset}`, `To: ${destination} (x402)`],
    title: ['x402 to ', { as: 'shortAddress', address: destination }],
    to: ['to this address, by x402'],
    asset,
    facts: [['Settled by', ['The seller, who pays the network’s fee. Purser cannot see what it delivers.']]],
    sellerSays: resource,
  }),
} satisfies AgentKind<X402Intent, X402Request>;
