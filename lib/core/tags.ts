import * as z from 'zod';
import { MAX_LENGTH } from './patterns.ts';
import { labelSchema } from './text.ts';

export type Tags = Record<string, string>;

const MAX_TAGS = 16;

export const tagNameSchema = z
  .string()
  .regex(
    /^[A-Za-z][\w.-]{0,31}$/,
    'a tag’s name must be a letter, then up to 31 letters, digits, "_", "." or "-"',
  );

export const tagsSchema = z
  .record(
    tagNameSchema,
    labelSchema(MAX_LENGTH.name).regex(/^[^,]*$/, 'must not hold a comma, which parts the tags of a filter'),
  )
  .refine((tags) => Object.keys(tags).length <= MAX_TAGS, `must be at most ${MAX_TAGS} tags`)
  .meta({ maxProperties: MAX_TAGS });

/** From `team:research,env:live`. */
export const tagListSchema = z
  .string()
  .regex(/^[^:,]+:[^,]+(,[^:,]+:[^,]+)*$/, 'must be NAME:VALUE, or several with commas between')
  .transform((text) => text.split(',').map((pair) => pair.split(/:(.*)/s, 2)))
  .refine((pairs) => new Set(pairs.map(([name]) => name)).size === pairs.length, 'names a tag twice')
  .transform((pairs): Tags => Object.fromEntries(pairs))
  .pipe(tagsSchema);
