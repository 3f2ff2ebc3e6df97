import * as z from 'zod';
import { amountSchema } from '../../core/amount.ts';
import { ASSET_FORM, parseAsset } from '../../core/asset.ts';

// `cdk -c key=value` gives every value as text, so each of these takes text too.

export const text = z.string('must be text').trim().min(1, 'must not be empty');

export const matching = (pattern: RegExp, what: string): z.ZodString =>
  z
    .string({ error: `must be ${what}` })
    .trim()
    .regex(pattern, `must be ${what}`);

export const secretName = matching(/^[\w/+=.@-]{1,512}$/, 'the name of a secret, not its ARN or value');

export function wholeNumber(min: number, max: number): z.ZodType<number, number | string> {
  const error = `must be a whole number from ${min} to ${max}`;
  return z
    .union([z.number(), z.string().trim().regex(/^\d+$/, { error }).transform(Number)], { error })
    .pipe(z.int({ error }).min(min, { error }).max(max, { error }));
}

export const flag = z.union([z.boolean(), z.stringbool()], 'must be true or false');

export const entries = z
  .union([text, z.array(text).min(1, 'must not be empty')], 'must be a list such as ["a=b", "c=d"]')
  .transform((list) => [list].flat().join(','));

const LONG_ENOUGH_FOR_A_TOKEN = /[A-Za-z0-9_-]{20}/;

export const httpsUrl = z
  .string()
  .trim()
  .pipe(z.url({ protocol: /^https$/, error: 'must be an https:// URL' }));

export const ledgerUrl = httpsUrl
  .transform((href) => new URL(href))
  .refine(
    (url) => !url.username && !url.password && !url.search && !LONG_ENOUGH_FOR_A_TOKEN.test(url.pathname),
    'seems to hold a token, which the template would show to its readers: put it in ledgerSecret',
  )
  .transform(String);

export const amountsByAsset = z
  .record(z.string(), amountSchema, { error: 'must be an object such as {"XLM": "1000"}' })
  .transform((amounts, context) => {
    const byAsset = new Map<string, string>();
    for (const [key, amount] of Object.entries(amounts)) {
      const asset = parseAsset(key.trim());
      if (asset !== null && !byAsset.has(asset)) byAsset.set(asset, amount);
      else context.addIssue({ code: 'custom', path: [key], message: asset ? 'is listed twice' : ASSET_FORM });
    }
    if (Object.keys(amounts).length === 0) context.addIssue('must list an asset');
    return byAsset;
  });
