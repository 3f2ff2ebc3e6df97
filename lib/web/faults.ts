import * as z from 'zod';
import { causesOf, Refusal, refuseSecrets } from '../core/refusal.ts';
import { findSecret } from '../core/secrets.ts';

const sentence = (text: string): string =>
  text.replace(/^(?:must|is|works|does|needs)\b/, 'This $&').replace(/(?<![.?])$/, '.');

/** Refuses a form for what is wrong with its fields, each in a sentence of its own. */
export const faulty = (byField: Record<string, string>): Refusal =>
  new Refusal(400, 'invalid_request', Object.values(byField).join(' '), { byField });

/** What is wrong with the form or the filter that a page shows. Each control takes its own, and the rest go on top. */
export class Faults {
  refusal: Refusal | null = null;
  #byField = new Map<string, string>();
  readonly #placed = new Set<string>();

  add(refusal: Refusal): void {
    this.refusal = refusal;
    // Below the dashboard, a refusal begins with the name of its field.
    const [, name = '', text = refusal.message] = /^(\w+): (.*)$/s.exec(refusal.message) ?? [];
    const given = refusal.extras.byField as Record<string, string> | undefined;
    this.#byField = new Map(Object.entries(given ?? { [name]: sentence(text) }));
  }

  /** Null if the input is refused. The page then shows its controls, and no results. */
  async catching<Result>(read: () => Result | Promise<Result>): Promise<Result | null> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof Refusal) || error.status !== 400) throw error;
      this.add(error);
      return null;
    }
  }

  place(name: string): string | undefined {
    this.#placed.add(name);
    return this.#byField.get(name);
  }

  get unplaced(): string[] {
    return [...this.#byField].flatMap(([name, text]) => {
      if (this.#placed.has(name)) return [];
      return name === '' ? text : `${name}: ${text}`;
    });
  }
}

/** A schema's own message comes before these. */
const plainly: z.core.$ZodErrorMap = (issue) => {
  if (issue.input === undefined) return 'Fill this in.';
  if (issue.code === 'too_big')
    return issue.origin === 'array'
      ? `Choose at most ${issue.maximum}.`
      : `Use at most ${issue.maximum} characters.`;
  if (issue.code === 'invalid_value' || issue.code === 'invalid_union') return 'Choose one from the list.';
  return 'This is not in the right form.';
};

/** As `parseOrRefuse`, in words for a person. */
export function parseForm<Output>(schema: z.ZodType<Output>, input: object): Output {
  const parsed = schema.safeParse(input, { error: plainly });
  const byField: Record<string, string> = {};
  for (const [name, value] of Object.entries(input))
    if (/^\w{1,32}$/.test(name) && findSecret(value) !== null)
      byField[name] = 'This looks like a key or seed phrase. Remove it: Purser takes none.';
  if (Object.keys(byField).length === 0) refuseSecrets(input, 'invalid_request');
  for (const { path, message } of parsed.error?.issues.flatMap(causesOf) ?? [])
    byField[String(path[0] ?? '')] ??= sentence(message);
  if (!parsed.success || Object.keys(byField).length > 0) throw faulty(byField);
  return parsed.data;
}

/** As a page writes it. With no point after them, commas may be someone's decimal mark. */
const GROUPED = /^\d{1,3}(?:,\d{3})+\.\d+$/;

/** An amount that a person typed or pasted, for `amountSchema` or its like. */
export const typedAmount = (schema: z.ZodType<string>): z.ZodType<string> =>
  z.string().transform((text, context) => {
    const parsed = schema.safeParse(GROUPED.test(text) ? text.replaceAll(',', '') : text);
    if (parsed.success) return parsed.data;
    const least = schema.safeParse('0').success ? '' : ' above zero';
    context.addIssue(
      text.includes(',')
        ? 'Write it without a comma, such as 1000 or 1.5.'
        : `Write a number${least}, such as 12.50, with up to 12 digits before the point and 7 after.`,
    );
    return z.NEVER;
  });
