import * as z from 'zod';
import { addressSchema } from '../../core/address.ts';
import { tagsSchema } from '../../core/tags.ts';
import { foldName, idSchema, nameSchema } from '../../core/text.ts';
import { payeeSchema, policySchema } from '../../policy/schema.ts';
import { newAgentSchema } from '../../wire/agents.ts';
import { sharedBudgetSchema } from '../../wire/budgets.ts';
import { newWebhookSchema } from '../../wire/webhooks.ts';
import { plainMessage } from '../plain-issues.ts';
import { topUpSchema } from '../../wire/top-ups.ts';

// Made of the API's own schemas, so that the file takes whatever they do.

/** The names are judged here, since a schema for the keys would trim two of them into one. */
const byName = <Value extends z.ZodType>(
  nameIs: z.ZodType<string>,
  value: Value,
): z.ZodDefault<z.ZodRecord<z.ZodString, Value>> =>
  z
    .record(z.string(), value)
    .superRefine((record, context) => {
      const seen = new Set<string>();
      for (const name of Object.keys(record)) {
        const refuse = (message: string): void => context.addIssue({ code: 'custom', path: [name], message });
        const [fault] = nameIs.safeParse(name, { error: plainMessage }).error?.issues ?? [];
        if (fault) refuse(`its name ${fault.message}`);
        else if (name !== name.trim()) refuse('its name must not begin or end with a space');
        else if (seen.has(foldName(name))) refuse('differs from another name only in its case');
        seen.add(foldName(name));
      }
    })
    .default(() => ({}) as never);

const policy = policySchema.safeExtend({
  payees: z.array(nameSchema).optional().describe('Names from "payees", which join allowedDestinations.'),
});
export type FilePolicy = z.output<typeof policy>;

const { persona, capabilities, signer, stellarAddress } = newAgentSchema.shape;

const agent = z.strictObject({
  policy: z.union([nameSchema, policy]).describe('A name from "policies", or a policy of its own.'),
  tags: tagsSchema.default({}),
  persona,
  capabilities,
  signer,
  stellarAddress,
  fundedBy: nameSchema
    .optional()
    .describe('A name from "agents". It holds this one’s reserves and pays its fees.'),
  topUp: topUpSchema
    .safeExtend({ from: nameSchema.optional().describe('A name from "agents". This one joins its payees.') })
    .optional(),
});

const webhook = newWebhookSchema.extend({
  url: newWebhookSchema.shape.url.optional(),
  urlEnv: z
    .string()
    .regex(/^\w{1,100}$/, 'must be the name of an environment variable')
    .optional()
    .describe('In place of url: the environment variable that holds it.'),
});

export const fleetFileSchema = z
  .strictObject({
    $schema: z.string().optional(),
    payees: byName(
      payeeSchema.shape.name.unwrap(),
      z.union([addressSchema, payeeSchema.omit({ name: true })]),
    ),
    budgets: byName(idSchema, sharedBudgetSchema),
    policies: byName(nameSchema, policy),
    agents: byName(nameSchema, agent),
    webhooks: z.array(webhook).default([]),
  })
  .meta({ title: 'A Purser fleet' });
export type FleetFile = z.output<typeof fleetFileSchema>;

/** For editors. In a file, an amount, a memo or a tag may be written without quotes. */
export const fleetJsonSchema = (): object =>
  z.toJSONSchema(fleetFileSchema, {
    io: 'input',
    target: 'draft-7',
    reused: 'ref',
    override({ jsonSchema: schema, zodSchema }) {
      if (schema.type === 'string' && !schema.enum && schema.const === undefined)
        Object.assign(schema, { type: ['string', 'number'] });
      if (zodSchema === tagsSchema) schema.additionalProperties = { type: ['string', 'number', 'boolean'] };
    },
  });
