import { formatAmount } from '../core/amount.ts';
import type { Leg } from './plan.ts';

/** A piece of a sentence, which a page sets in its own way. A bare string is Purser's own text. */
export type Span =
  | string
  | { as: 'address' | 'shortAddress'; address: string }
  | { as: 'assetCode' | 'assetName' | 'assetInFull'; asset: string }
  | { as: 'money'; amount: string; asset: string }
  | { as: 'muted'; text: string }
  /** Someone else wrote these. */
  | { as: 'name' | 'strongName' | 'quotation'; text: string };

export type Phrase = readonly Span[];

export type AssetNamer = (asset: string) => string;

/** An intent in words for people. A page takes its sums from the plan, never from here. */
export interface Words {
  /** One short line, with no text that an agent, a contract or a seller wrote. */
  summary(name: AssetNamer): string;
  /** What a pinned approver signs. It holds only what will happen: no reason and no payee's name. */
  approval: readonly string[];
  /** In a list. The default is the kind's name. */
  title?: Phrase;
  /** Between a plain transfer's sum and its address. Without it, each leg is spelt out in full. */
  to?: Phrase;
  /** What it does besides its legs, with the addresses that this concerns. */
  statement?: { title: Phrase; lines: readonly { text: string; address?: string }[] };
  /** The one asset that it is about. */
  asset?: string;
  facts?: readonly (readonly [label: string, value: Phrase])[];
  /** Unchecked. */
  sellerSays?: string | undefined;
}

export const inFull: AssetNamer = (asset) => asset;

export function describeLeg({ kind, maxOut, asset, to }: Leg, name = inFull): string {
  const sum = `${formatAmount(maxOut)} ${name(asset)}`;
  if (kind === 'burn') return `a burn of ${sum}`;
  return `${kind === 'approve' ? 'an allowance' : 'a transfer'} of ${sum} to ${to}`;
}

/** In quotes and in ASCII, so that a memo cannot pose as another line of an approval's message. */
export const quote = (text: string): string =>
  JSON.stringify(text).replace(
    /[^ -~]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
