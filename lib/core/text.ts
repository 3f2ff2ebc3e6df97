import * as z from 'zod';
import { HASH_PATTERN, ID_PATTERN, MAX_LENGTH, UNSTORABLE_CHARACTER } from './patterns.ts';

/** Free text from a caller. It may hold anything that can be stored; whoever shows it escapes it. */
export const textSchema = (maxLength: number): z.ZodString =>
  z
    .string()
    .max(maxLength)
    .refine((text) => !UNSTORABLE_CHARACTER.test(text), 'must not hold a NUL or half a surrogate pair');

export const labelSchema = (maxLength: number): z.ZodString => textSchema(maxLength).trim().min(1);

export const nameSchema = labelSchema(MAX_LENGTH.name);
export const idSchema = z.string().regex(ID_PATTERN, 'must be 1 to 64 letters, digits, "_" or "-"');
export const hashSchema = z.string().regex(HASH_PATTERN, 'must be 64 lower-case hex digits');

/** Two payees' names are the same if these are. */
export const foldName = (name: string): string => name.normalize('NFKC').toLowerCase();
