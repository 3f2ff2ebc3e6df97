import * as z from 'zod';
import { textSchema } from './text.ts';

const MAX_TEXT_BYTES = 28;
const MAX_ID = 2n ** 64n - 1n;
const ID_FORM = `must be a string of digits, from "0" to "${MAX_ID}"`;

export const MEMO_TYPES = ['text', 'id', 'hash', 'return'] as const;

export const memoSchema = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('text'),
    value: textSchema(MAX_TEXT_BYTES)
      .min(1)
      .refine(
        (text) => Buffer.byteLength(text) <= MAX_TEXT_BYTES,
        `must fit in ${MAX_TEXT_BYTES} bytes of UTF-8`,
      ),
  }),
  z.strictObject({
    type: z.literal('id'),
    value: z
      .string({ error: ID_FORM })
      .regex(/^\d{1,20}$/, ID_FORM)
      .transform((digits) => BigInt(digits).toString())
      .pipe(z.string().refine((digits) => BigInt(digits) <= MAX_ID, ID_FORM)),
  }),
  z.strictObject({
    type: z.enum(['hash', 'return']),
    value: z
      .string()
      .regex(/^[0-9a-fA-F]{64}$/, 'must be 64 hex digits')
      .toLowerCase(),
  }),
]);

export type Memo = z.output<typeof memoSchema>;

export const sameMemo = (a: Memo | undefined, b: Memo | undefined): boolean =>
  a?.type === b?.type && a?.value === b?.value;

/** An exchange credits one customer for the muxed id 7, the memo id 7 and the text "007". */
export const customerIn = ({ value }: Memo): string => value.replace(/^0+(?=\d)/, '');

export const memoKey = (memo: Memo | null | undefined): string => (memo ? `${memo.type}:${memo.value}` : '');
