import * as z from 'zod';
import { addressSchema, isAccountId, isAddress, isContract, splitAddress } from '../core/address.ts';
import { amountSchema } from '../core/amount.ts';
import { assetSchema, XLM } from '../core/asset.ts';
import { memoSchema } from '../core/memo.ts';
import { labelSchema, nameSchema } from '../core/text.ts';
import { accountField, type AgentKind, notes } from './kind.ts';
import { pathPay, payWithRequest, payWithSchema, withPathWords } from './path-payment.ts';
import { type Phrase, quote, type Words } from './words.ts';

/** A mistyped address must be reported as one, and must never pass for a payee's name. */
export const looksLikeAddress = (text: string): boolean => /^[A-Z0-9]{40,}$/i.test(text);

const mayBeAccount = (destination: string): boolean => isAccountId(destination) || !isAddress(destination);

const MUXED_ADDRESS_LENGTH = 69;
const ONLY_XLM = 'works only for XLM paid to a G… address';

const fields = {
  type: z.literal('payment'),
  destination: labelSchema(MUXED_ADDRESS_LENGTH)
    .refine(
      (text) => !looksLikeAddress(text) || isAddress(text),
      'must be a G…, M… or C… address in capitals, or a payee’s name; check it for a mistyped character',
    )
    .describe('A G…, M… or C… address, or a payee’s name'),
  asset: assetSchema,
  amount: amountSchema,
  memo: memoSchema.optional(),
  createAccount: z.boolean().optional().describe('Lets an XLM payment create its destination.'),
  ...notes,
};

export const plainPaymentSchema = z
  .strictObject({ ...fields, asset: assetSchema.optional() })
  .refine(
    ({ createAccount, asset = XLM, destination }) =>
      !createAccount || (asset === XLM && mayBeAccount(destination)),
    {
      path: ['createAccount'],
      error: ONLY_XLM,
    },
  );

export const paymentSchema = plainPaymentSchema
  .safeExtend({ payWith: payWithRequest })
  .refine(({ payWith, asset }) => !payWith || (asset !== undefined && asset !== payWith.asset), {
    path: ['asset'],
    error: 'must be given, and must not be the asset in payWith',
  });

const schema = z.strictObject({
  ...fields,
  payWith: payWithSchema,
  destination: addressSchema,
  payee: nameSchema.optional(),
  account: accountField,
});
export type PaymentIntent = z.output<typeof schema>;

const byContract = ({ account, destination }: PaymentIntent): boolean =>
  account !== undefined || isContract(destination);

function factsOf(intent: PaymentIntent): [string, Phrase][] {
  const { memo } = intent;
  const { account: address, id } = splitAddress(intent.destination);
  const facts: [string, Phrase][] = [];
  if (id !== null) facts.push(['Held at', [`Customer ${id} of `, { as: 'address', address }]]);
  if (memo)
    facts.push(['Memo', [{ as: 'quotation', text: memo.value }, ' ', { as: 'muted', text: memo.type }]]);
  else if (!byContract(intent))
    facts.push(['Memo', ['None given ', { as: 'muted', text: '(a hash is used)' }]]);
  if (intent.createAccount) facts.push(['New account', ['Creates the destination if it does not exist.']]);
  return facts;
}

export const payment = {
  type: 'payment',
  name: 'Payment',
  request: paymentSchema,
  schema,
  legsAt: '$',

  lacksAsset: ({ asset }) => asset === undefined,

  resolve(request, findPayee) {
    const [found, { asset, payWith, ...rest }] = [findPayee(request), request];
    if (!found || asset === undefined) return null;
    return { ...rest, asset, ...found, ...(payWith && { payWith: { ...payWith, path: [] } }) };
  },

  conversion: ({ payWith, asset: to, amount }) =>
    payWith && to ? { from: payWith.asset, to, amount } : undefined,

  along: (intent, path) => ({ ...intent, payWith: intent.payWith && { ...intent.payWith, path } }),

  fromAccount: (intent, account) => ({ ...intent, account }),

  fault(intent) {
    if (intent.payWith && (intent.createAccount || byContract(intent)))
      return 'payWith: works only between accounts that exist, and not to or from a contract';
    if (intent.createAccount && (intent.asset !== XLM || !intent.destination.startsWith('G')))
      return `createAccount: ${ONLY_XLM}`;
    return intent.createAccount && intent.account
      ? 'createAccount: does not work for an agent with an account contract'
      : null;
  },

  plan(intent) {
    const { type, destination, asset, amount, payee, memo, createAccount, account, payWith } = intent;
    const sum = { to: destination, asset, amount, payee };
    return {
      carrier:
        byContract(intent) && !payWith
          ? { type: 'contract', operation: { type: 'transfer', from: account, ...sum } }
          : {
              type: 'classic',
              operations: [
                payWith ? pathPay(intent, payWith) : { type: 'pay', mayCreate: createAccount, ...sum },
              ],
            },
      memo,
      purchase: { type, destination, asset, amount },
    };
  },

  words(intent) {
    const { destination, asset, amount, payee, memo, createAccount, payWith } = intent;
    const plain: Words = {
      summary: (name) => `${amount} ${name(asset)} to ${destination}`,
      approval: [
        `Pay: ${amount} ${asset}`,
        `To: ${destination}${createAccount ? ' (created if missing)' : ''}`,
        `Memo: ${memo ? `${memo.type} ${quote(memo.value)}` : 'none'}`,
      ],
      title: [
        payee === undefined ? { as: 'shortAddress', address: destination } : { as: 'name', text: payee },
      ],
      to: payee === undefined ? ['to this address'] : ['to ', { as: 'strongName', text: payee }],
      asset,
      facts: factsOf(intent),
    };
    return payWith ? withPathWords(plain, intent, payWith) : plain;
  },
} satisfies AgentKind<PaymentIntent, z.output<typeof paymentSchema>>;
