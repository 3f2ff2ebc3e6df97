import { formatAmount, parseAmount } from '../../core/amount.ts';
import { quoted } from '../text.ts';

// What a spreadsheet does to amounts and ids. Nothing here guesses.

export class BadCell extends Error {}

export type DecimalMark = '.' | ',';

/** Thousands, or India's lakhs, under one separator. */
const GROUPED = /^[1-9]\d{0,2}(?:([,.'’\s])(?:\d{2,3}\1)*\d{3})$/;
const SIGNS: Partial<Record<string, string>> = { $: 'USDC', US$: 'USDC', '€': 'EURC' };
const SPOILT = /^#(?:#+|N\/A|NAME\?|(?:REF|VALUE|NUM|NULL|SPILL|ERROR|DIV\/0)!)$/;
const MAX_CELL_SHOWN = 40;

const shown = (text: string): string | undefined => quoted(text.slice(0, MAX_CELL_SHOWN));

function readWith(mark: DecimalMark, number: string): string | null {
  const [whole = '', fraction, more] = number.split(mark);
  if (more !== undefined || !(/^\d*$/.test(whole) || GROUPED.test(whole))) return null;
  if (fraction !== undefined && !/^\d+$/.test(fraction)) return null;
  return `${whole.replace(/\D/g, '') || '0'}.${fraction ?? ''}`.replace(/\.?0*$/, '') || '0';
}

function partsOf(text: string): { number: string; unit: string } {
  const [, before = '', number = '', after = ''] =
    /^(US\$|[$€]|[A-Z]{3,12}\s)?\s*([\d.,](?:[\d.,'’\s]{0,40}\d)?)\s*([$€]|[A-Za-z]{3,12})?$/.exec(text) ??
    [];
  return { number, unit: (before + after).trim() };
}

/** Whether these amounts show that the point marks decimals, as 12.50 does, and none says otherwise. */
export function showPoint(amounts: string[]): boolean {
  const numbers = amounts.map((text) => partsOf(text).number);
  const only = (mark: DecimalMark, other: DecimalMark): boolean =>
    numbers.some((number) => readWith(mark, number) !== null && readWith(other, number) === null);
  return only('.', ',') && !only(',', '.');
}

export interface Notation {
  mark: DecimalMark | undefined;
  showsPoint: boolean;
}

export function readAmount(text: string, asset: string, { mark, showsPoint }: Notation): string {
  const bad = (why: string): Error => new BadCell(`amount: ${shown(text)} ${why}`);
  if (/^[\d.,]+E[+-]?\d+$/i.test(text))
    throw bad('may have been rounded by a spreadsheet. Format the column as a number.');
  const { number, unit } = partsOf(text);
  const [code = ''] = asset.split(':');
  if (unit && (SIGNS[unit] ?? unit).toUpperCase() !== code.toUpperCase())
    throw bad(`is not in ${code}, which this row pays.`);
  const [byPoint, byComma] = [readWith('.', number), readWith(',', number)];
  // The other rows may settle 1.125, but never 1,000: a wrong guess at that pays a thousand times too much.
  const settled = mark ?? (showsPoint && !number.includes(',') ? '.' : undefined);
  if (!settled && byPoint !== null && byComma !== null && byPoint !== byComma)
    throw bad(
      `may be ${byPoint} or ${byComma}. Write it as 1000 or 1.0000 is written, or give --decimal-mark point or comma.`,
    );
  const read = settled ? readWith(settled, number) : (byPoint ?? byComma);
  const stroops = read === null ? null : parseAmount(read);
  if (!stroops) throw bad(`must be a number above 0 with at most 7 decimals, such as 1200${mark ?? '.'}50.`);
  return formatAmount(stroops);
}

/** A memo or a reference. Marked as text, by '123 or ="123", it is taken as it is. */
export function readId(column: string, text: string): string {
  const [, afterQuote, inFormula] = /^(?:'(\d.*)|="(.*)")$/.exec(text) ?? [];
  const marked = afterQuote ?? inFormula;
  if (marked !== undefined) return marked;
  if (SPOILT.test(text)) throw new BadCell(`${column}: ${shown(text)} is a spreadsheet’s error.`);
  // A spreadsheet keeps 15 digits of a number, and writes zeros for the rest.
  if (/^(?:\d(?:[.,]\d+)?E\+\d+|[1-9]\d{14}0+|\d+[.,]0+|[1-9]\d{0,2}(?:,\d{3})+)$/i.test(text))
    throw new BadCell(
      `${column}: ${shown(text)} looks like an id that a spreadsheet has changed. Format the column as text, and enter it again. If it is right, put ' before it.`,
    );
  return text;
}
