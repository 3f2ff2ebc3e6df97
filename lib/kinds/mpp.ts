import * as z from 'zod';
import { contractIdSchema } from '../core/address.ts';
import { formatAmount } from '../core/amount.ts';
import { describeIssues, Refusal, refuseSecrets } from '../core/refusal.ts';
import { textSchema } from '../core/text.ts';
import { MAX_ENTRY_LEDGERS } from './entry.ts';
import { type AgentKind, type Chain, invalid } from './kind.ts';
import {
  challengesIn,
  chargeSchema,
  CREDENTIAL_HEADERS,
  encodeCredential,
  MAX_CHALLENGE_BYTES,
  MAX_HEADER_LENGTH,
  requestOf,
} from './mpp-challenge.ts';
import type { Handover } from './plan.ts';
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

// A charge of the Machine Payments Protocol, in pull mode: the seller submits what is signed.

/** The protocol's own, for a challenge that names no end. */
const DEFAULT_LIFE_MS = 300_000;

const descriptionSchema = textSchema(500).optional();

export const mppSchema = z.strictObject({
  type: z.literal('mpp'),
  challenge: z.string().max(MAX_HEADER_LENGTH).describe('The WWW-Authenticate header of the 402 reply.'),
  currency: contractIdSchema.optional().describe('A charge in any other token is refused.'),
  ...buyerFields,
});
type MppRequest = z.output<typeof mppSchema>;

const schema = z.strictObject({
  type: z.literal('mpp'),
  ...purchaseFields,
  currency: contractIdSchema,
  network: z.string(),
  feePayer: z.boolean(),
  expiresAt: z.iso.datetime(),
  header: z.enum(CREDENTIAL_HEADERS),
  description: descriptionSchema,
  echo: echoSchema,
});
type MppIntent = z.output<typeof schema>;

/** The first charge in an allowed asset or, for the policy to deny, the first that is on this network. */
function chooseCharge({ challenge, ...asked }: MppRequest, chain: Chain): MppIntent {
  const network = networkIdOf(chain);
  const offers = challengesIn(challenge).flatMap((params) => {
    const request = requestOf(params);
    return request?.methodDetails.network === network ? { params, request } : [];
  });
  if (offers.length === 0) throw invalid(`challenge: offers no "stellar" charge on ${network}`);
  const quoted = offers.filter(({ request }) => (asked.currency ?? request.currency) === request.currency);
  const offer = quoted.find(({ request }) => chain.assets.has(request.currency as string)) ?? quoted[0];
  if (!offer) throw new Refusal(400, 'asset_changed', 'challenge: offers no charge in that currency');

  const charge = chargeSchema.safeParse({ ...offer.params, request: offer.request });
  if (!charge.success) throw invalid(`challenge: ${describeIssues(charge.error)}`);
  const { realm, expires, header, request } = charge.data;
  const expiresAt = new Date(expires ?? chain.now + DEFAULT_LIFE_MS);
  if (expiresAt.getTime() <= chain.now) throw invalid('challenge: has expired. Ask the seller again.');
  const params = Buffer.from(JSON.stringify(offer.params));
  if (params.length > MAX_CHALLENGE_BYTES)
    throw invalid(`challenge: must be at most ${MAX_CHALLENGE_BYTES} bytes`);
  const echo = params.toString('base64');
  const says = request.description ? `${realm}: ${request.description}` : realm;
  refuseSecrets({ challenge: { says, echo } }, 'invalid_intent');
  return {
    ...asked,
    destination: request.recipient,
    asset: chain.assets.get(request.currency) ?? request.currency,
    amount: formatAmount(BigInt(request.amount)),
    currency: request.currency,
    network,
    feePayer: request.methodDetails.feePayer,
    expiresAt: expiresAt.toISOString(),
    header,
    description: descriptionSchema.safeParse(says).data,
    echo,
  };
}

export const mpp = {
  type: 'mpp',
  name: 'MPP charge',
  request: mppSchema,
  schema,
  legsAt: '$',
  byEntry: true,

  async resolveOnChain(request, chain) {
    refuseWallet(chain, 'mpp');
    return chooseCharge(request, chain);
  },

  fromAccount: (intent, account) => ({ ...intent, account }),

  fault: ({ account, feePayer }) =>
    account && !feePayer
      ? 'challenge: an agent with an account contract needs a seller that pays the fee'
      : null,

  plan(intent) {
    const { network, echo } = intent;
    const operation = transferOf(intent);
    const header: Handover = (_, xdr, payer) => encodeCredential(echo, `did:pkh:${network}:${payer}`, xdr);
    return {
      carrier: intent.feePayer
        ? { type: 'entry', operation, lifetime: MAX_ENTRY_LEDGERS, header }
        : { type: 'contract', operation, header },
      deadline: Math.floor(Date.parse(intent.expiresAt) / 1000),
      ...asPurchase(intent),
    };
  },

  words: (intent) => ({ ...purchaseWords(intent, 'MPP', intent.feePayer), sellerSays: intent.description }),
} satisfies AgentKind<MppIntent, MppRequest>;
