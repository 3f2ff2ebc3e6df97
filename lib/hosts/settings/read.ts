import * as z from 'zod';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Its message starts with the setting's name and never quotes its value, which may be a secret. */
export class SettingError extends Error {
  override readonly name = 'SettingError';

  constructor(setting: string, problem: string) {
    super(`${setting}: ${problem}`);
  }
}

/** Stray spaces are dropped, and an empty value is no value. */
export function readSetting<Value>(env: Environment, name: string, schema: z.ZodType<Value>): Value {
  const parsed = schema.safeParse(env[name]?.trim() || undefined);
  if (!parsed.success) throw new SettingError(name, parsed.error.issues[0]?.message ?? 'is not valid');
  return parsed.data;
}

function numberIn(pattern: RegExp, kind: string, min: number, max: number): z.ZodType<number, string> {
  const error = `must be ${kind} from ${min} to ${max}`;
  return z.string().regex(pattern, error).transform(Number).pipe(z.number().min(min, error).max(max, error));
}

export const wholeNumber = (min: number, max: number): z.ZodType<number, string> =>
  numberIn(/^\d+$/, 'a whole number', min, max);
export const seconds = (min: number, max: number): z.ZodType<number, string> =>
  numberIn(/^\d*\.?\d+$/, 'a number of seconds', min, max);

export const httpUrl = z.url({ protocol: /^https?$/, error: 'must be an http or https URL' });
