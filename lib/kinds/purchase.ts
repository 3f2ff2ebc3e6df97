import * as z from 'zod';
import { addressSchema, contractIdSchema, isAccountId, isContract } from '../core/address.ts';
import { amountSchema, MAX_STROOPS } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import { networkNameOf } from '../core/networks.ts';
import { textSchema } from '../core/text.ts';
import { accountField, type Chain, invalid, notes } from './kind.ts';
import type { Outline, Transfer } from './plan.ts';
import type { Words } from './words.ts';

// What the protocols for paid APIs share.

const MAX_URL_LENGTH = 2048;

/** Node takes 16 KiB of headers, and the payment's also holds the offer and the transaction, all in base64. */
export const MAX_ECHO_BYTES = 8192;

export const resourceUrlSchema = textSchema(MAX_URL_LENGTH);

/** What the seller said that must be handed back to it. */
export const echoSchema = z.base64().max(4 * Math.ceil(MAX_ECHO_BYTES / 3));

export const baseUnitsSchema = z
  .string()
  .regex(/^[1-9]\d{0,18}$/, { error: 'must be a whole number of the token’s smallest unit', abort: true })
  .refine((amount) => BigInt(amount) <= MAX_STROOPS, 'is more than Stellar can pay');

export const sellerSchema = z
  .string()
  .refine((text) => isAccountId(text) || isContract(text), 'must be a G… or C… address');

/** What a caller may add to the seller's 402. */
export const buyerFields = {
  resource: resourceUrlSchema.optional().describe('The URL that answered 402, by which a repeat is known.'),
  maxAmount: amountSchema.optional().describe('A higher price is denied.'),
  payTo: addressSchema.optional().describe('Another payee is denied.'),
  ...notes,
};

export const purchaseFields = {
  destination: addressSchema,
  asset: z.union([assetSchema, contractIdSchema]),
  amount: amountSchema,
  account: accountField,
  ...buyerFields,
};

type Purchase = z.output<z.ZodObject<typeof purchaseFields>> & { type: string };

/** Its CAIP-2 name, such as `stellar:testnet`. */
export const networkIdOf = ({ network }: Chain): string => `stellar:${networkNameOf(network)}`;

/** A seller does not wait for a person to sign. */
export function refuseWallet({ personSigns }: Chain, type: string): void {
  if (personSigns)
    throw invalid(`type: ${type} needs a key that Purser holds, and this agent’s is a person’s`);
}

export const transferOf = ({ account, destination, asset, amount }: Purchase): Transfer => ({
  type: 'transfer',
  from: account,
  to: destination,
  asset,
  amount,
});

/** Each time that it is asked, a seller may quote another price or protocol. So a purchase goes by its URL. */
export const asPurchase = ({
  type,
  destination,
  resource,
  maxAmount,
  payTo,
}: Purchase): Pick<Outline, 'quote' | 'purchase'> => ({
  quote: { maxAmount, payTo },
  purchase: resource === undefined ? { type, destination } : { destination, resource },
});

export const purchaseWords = (
  { destination, asset, amount }: Purchase,
  protocol: string,
  paysFee = true,
): Words => ({
  summary: (name) => `${amount} ${name(asset)} to ${destination}, by ${protocol}`,
  approval: [`Pay: ${amount} ${asset}`, `To: ${destination} (${protocol})`],
  title: [`${protocol} to `, { as: 'shortAddress', address: destination }],
  to: [`to this address, by ${protocol}`],
  asset,
  facts: [
    [
      'Settled by',
      [`The seller${paysFee ? ', who pays the network’s fee' : ''}. Purser cannot see what it delivers.`],
    ],
  ],
});
