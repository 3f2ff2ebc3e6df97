import * as z from 'zod';
import { MAX_COUNT } from '../core/patterns.ts';
import { classicIntentSchema } from '../kinds/schema.ts';
import { unusableReply } from './failure.ts';
import { proposalsSchema } from './proposals.ts';

/**
 * What the model is asked to write. It gives shapes and no lengths or patterns: a server that enforces
 * those would cut a long memo or amount to fit, and so turn a bad reply into another payment.
 */
export const PLAN_JSON_SCHEMA: Record<string, unknown> = z.toJSONSchema(
  z.strictObject({ intents: z.array(classicIntentSchema).max(MAX_COUNT.proposals), message: z.string() }),
  {
    io: 'input',
    override: ({ jsonSchema }) => {
      for (const keyword of ['minLength', 'maxLength', 'pattern']) delete jsonSchema[keyword];
      // Tags are a caller's to give, and hosted models take no open map.
      delete jsonSchema.properties?.tags;
      // Offered an integer amount, a model that meant 5.5 would be stopped at 5.
      if (jsonSchema.anyOf?.some(({ type }) => type === 'integer')) {
        delete jsonSchema.anyOf;
        jsonSchema.type = 'string';
      }
      // Hosted models take anyOf only. The alternatives exclude each other anyway.
      if (jsonSchema.oneOf) {
        jsonSchema.anyOf = jsonSchema.oneOf;
        delete jsonSchema.oneOf;
      }
    },
  },
);

const planSchema = z.strictObject({ intents: proposalsSchema, message: z.string() });

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw unusableReply('is not JSON');
  }
}

/** Takes the reply whole or throws. Nothing is unwrapped, dropped or guessed. */
export function parsePlan(text: string): z.output<typeof planSchema> {
  const { data, error } = planSchema.safeParse(parseJson(text));
  if (data) return data;
  const { code, path = [] } = error.issues[0] ?? {};
  if (code === 'too_big') throw unusableReply(`has more than ${MAX_COUNT.proposals} intents`);
  throw unusableReply(
    typeof path[1] === 'number'
      ? `has an intent that is not valid (number ${path[1] + 1})`
      : 'is not an object of "intents" and "message"',
  );
}
