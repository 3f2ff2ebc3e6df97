import * as z from 'zod';

const MAX_PAGE = 200;

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(50),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the nextCursor of the page before')
    .transform(Number)
    .optional(),
});

export const pageOf = (item: z.ZodType): z.ZodType =>
  z.object({ data: z.array(item), nextCursor: z.string().nullable() });
