import * as z from 'zod';

export const STROOPS_PER_UNIT = 10_000_000n;
export const MAX_STROOPS = 2n ** 63n - 1n;

const DECIMAL = /^(\d{1,12})(?:\.(\d{1,7}))?$/;

/** `parseAmount('2.5')` is `25_000_000n`. Null for anything that is not exactly an amount. */
export function parseAmount(text: string): bigint | null {
  const [, whole, fraction = ''] = DECIMAL.exec(text) ?? [];
  if (whole === undefined) return null;
  const stroops = BigInt(whole + fraction.padEnd(7, '0'));
  return stroops <= MAX_STROOPS ? stroops : null;
}

/** For an amount that a schema has already passed. */
export function toStroops(text: string): bigint {
  const stroops = parseAmount(text);
  if (stroops === null) throw new RangeError('Not an amount.');
  return stroops;
}

/** `formatAmount(25_000_000n)` is `'2.5000000'`. */
export function formatAmount(stroops: bigint): string {
  if (stroops < 0n) return `-${formatAmount(-stroops)}`;
  return `${stroops / STROOPS_PER_UNIT}.${(stroops % STROOPS_PER_UNIT).toString().padStart(7, '0')}`;
}

function amountFrom(minimum: bigint): z.ZodType<string, string | number> {
  const error = `must be a decimal string such as "12.5", with at most 7 places, from ${formatAmount(minimum)} to ${formatAmount(MAX_STROOPS)}`;
  return z
    .union([z.string().regex(DECIMAL, { error }), z.int({ error }).min(Number(minimum), { error })], {
      error,
    })
    .transform((value, context) => {
      const stroops = parseAmount(String(value));
      if (stroops !== null && stroops >= minimum) return formatAmount(stroops);
      context.addIssue(error);
      return z.NEVER;
    })
    .pipe(z.string());
}

/** Both give the seven-place spelling, which is what is hashed, stored and sent. */
export const amountSchema = amountFrom(1n);
export const amountOrZeroSchema = amountFrom(0n);

export const least = (first: bigint, ...rest: bigint[]): bigint =>
  rest.reduce((a, b) => (b < a ? b : a), first);
export const greatest = (first: bigint, ...rest: bigint[]): bigint =>
  rest.reduce((a, b) => (b > a ? b : a), first);
