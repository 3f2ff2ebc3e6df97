import * as z from 'zod';
import { isAddress } from '../core/address.ts';
import { parseAmount } from '../core/amount.ts';
import { parseAsset, XLM } from '../core/asset.ts';
import { networkNameOf, PASSPHRASES } from '../core/networks.ts';
import { refuseSecrets } from '../core/refusal.ts';
import { invalid, notes } from './kind.ts';
import { payWithRequest } from './path-payment.ts';
import { paymentSchema } from './payment.ts';

// SEP-7. A link is a stranger's text: only its payee, asset, amount and memo are taken, and judged as if typed.

const PAY = /^web\+stellar:pay\?/i;
const MAX_LINK_LENGTH = 4096;

/** For the API's document and the client. `readPayLink` and then the payment's own schema are the judges. */
export const payLinkSchema = z.strictObject({
  type: z.literal('payment'),
  uri: z.string().max(MAX_LINK_LENGTH).describe('A SEP-7 link: web+stellar:pay?…'),
  amount: paymentSchema.shape.amount
    .optional()
    .describe('Needed if the link has none. Else it must be the link’s.'),
  createAccount: paymentSchema.shape.createAccount,
  payWith: payWithRequest,
  ...notes,
});
export type PayLink = z.input<typeof payLinkSchema>;

const refuse = (why: string): Error => invalid(`uri: ${why}`);

type Link = Partial<Record<string, string>>;

function parse(uri: unknown): Link {
  if (typeof uri !== 'string' || uri.length > MAX_LINK_LENGTH || !PAY.test(uri.trim()))
    throw refuse(
      `must be a web+stellar:pay link of at most ${MAX_LINK_LENGTH} characters. Purser signs no "tx" link.`,
    );
  const params = new URLSearchParams(uri.trim().replace(PAY, ''));
  const link = Object.fromEntries(params);
  // Two readers could each take a different one.
  if (Object.keys(link).length < params.size) throw refuse('gives a parameter twice');
  return link;
}

function checkNetwork({ network_passphrase: given = PASSPHRASES.pubnet }: Link, passphrase: string): void {
  if (given === passphrase) return;
  const nameOf = (which: string): string => networkNameOf(which) ?? 'another network';
  const hint = given === PASSPHRASES.pubnet ? ' A link with no network_passphrase is for pubnet.' : '';
  throw refuse(`is for ${nameOf(given)}, and this Purser is on ${nameOf(passphrase)}.${hint}`);
}

/** A code alone is never read as a name such as USDC: the link must say whose it is. */
function assetOf({ asset_code: code, asset_issuer: issuer }: Link): string {
  if (issuer === undefined && (code === undefined || parseAsset(code) === XLM)) return XLM;
  const asset = code !== undefined && parseAsset(`${code}:${issuer}`);
  if (!asset) throw refuse('must have both an asset_code and its G… asset_issuer, or neither');
  return asset;
}

const MEMO_TYPES = new Map(
  ['text', 'id', 'hash', 'return'].map((type) => [`MEMO_${type.toUpperCase()}`, type]),
);

function memoOf({ memo, memo_type: given }: Link): { type: string; value: string } | undefined {
  if (!memo && !given) return undefined;
  const type = MEMO_TYPES.get(given ?? 'MEMO_TEXT');
  if (!type) throw refuse(`its memo_type must be one of ${[...MEMO_TYPES.keys()].join(', ')}`);
  // Bytes that are not UTF-8 would go on the ledger as another memo.
  if (!memo || memo.includes('\uFFFD')) throw refuse('its memo is missing, or is not UTF-8');
  if (type === 'text' || type === 'id') return { type, value: memo };
  // A "+" that was not escaped has been read as a space.
  const base64 = memo.replaceAll(' ', '+');
  if (!/^[A-Za-z0-9+/]{43}=?$/.test(base64)) throw refuse('its memo must be 32 bytes in base64');
  return { type, value: Buffer.from(base64, 'base64').toString('hex') };
}

function amountOf({ amount }: Link, given: unknown): unknown {
  if (amount === undefined && given === undefined)
    throw invalid('amount: must be given, as the link has none');
  if (amount === undefined || given === undefined) return amount ?? given;
  if (parseAmount(amount) !== parseAmount(String(given as string)))
    throw invalid('amount: is not the amount that the link asks for');
  return given;
}

/** A request with a link's fields in place of its `uri`. Any other comes back as it is. */
export function readPayLink(input: unknown, passphrase: string): unknown {
  if (typeof input !== 'object' || input === null || !('uri' in input)) return input;
  const { uri, ...rest } = input as Record<string, unknown>;
  if (rest.type !== 'payment') return input;
  refuseSecrets({ uri }, 'invalid_intent');
  const link = parse(uri);
  checkNetwork(link, passphrase);
  if (link.callback !== undefined)
    throw refuse('has a callback. Purser hands a signed payment only to the network.');
  if (link.origin_domain !== undefined && !link.signature)
    throw refuse('names an origin_domain, but is not signed');
  if (!isAddress(link.destination ?? '')) throw refuse('its destination must be a G…, M… or C… address');
  const taken = ['destination', 'asset', 'memo'].find((field) => rest[field] !== undefined);
  if (taken) throw invalid(`${taken}: comes from the link, and cannot be given beside it`);
  const { destination } = link;
  return {
    ...rest,
    destination,
    asset: assetOf(link),
    amount: amountOf(link, rest.amount),
    memo: memoOf(link),
  };
}
