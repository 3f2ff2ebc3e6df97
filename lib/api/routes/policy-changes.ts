import { eq } from 'drizzle-orm';
import * as z from 'zod';
import { notFound } from '../../core/refusal.ts';
import { INTENT_TYPES } from '../../kinds/schema.ts';
import { cancelChange } from '../../agents/policy-changes.ts';
import { policySchema } from '../../policy/schema.ts';
import { type PolicyChange, policyChanges } from '../../agents/tables.ts';
import { assertReach, canReach } from '../../http/context.ts';
import { pageOf, type Route, route } from '../route.ts';

export const policyChangeViewSchema = z.object({
  id: z.string(),
  agentId: z.string(),
  policy: policySchema.optional(),
  capabilities: z.array(z.enum(INTENT_TYPES)).optional(),
  loosens: z.array(z.string()).describe('The fields that make it wait.'),
  requestedBy: z.string(),
  effectiveAt: z.string(),
  createdAt: z.string(),
});
export type PolicyChangeView = z.output<typeof policyChangeViewSchema>;

export const policyChangeView = (pending: PolicyChange): PolicyChangeView => ({
  id: pending.id,
  agentId: pending.agentId,
  ...pending.proposed,
  loosens: pending.loosens,
  requestedBy: pending.requestedBy.subject,
  effectiveAt: pending.effectiveAt.toISOString(),
  createdAt: pending.createdAt.toISOString(),
});

export const policyChangeRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/agents/:id/policy-changes',
    summary: 'The loosening changes that wait: at most one to the policy, and one to the capabilities',
    roles: ['owner'],
    replies: { 200: pageOf(policyChangeViewSchema) },
    async handle({ c, services, caller, id }) {
      await assertReach(services, caller, id);
      const rows = await services.db.sql
        .select()
        .from(policyChanges)
        .where(eq(policyChanges.agentId, id))
        .orderBy(policyChanges.effectiveAt);
      return c.json({ data: rows.map(policyChangeView), nextCursor: null });
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/policy-changes/:id',
    summary: 'Cancel a change that waits',
    roles: ['owner'],
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      const [pending] = await services.db.sql
        .select({ agentId: policyChanges.agentId })
        .from(policyChanges)
        .where(eq(policyChanges.id, id));
      if (!pending || !(await canReach(services, caller, pending.agentId)))
        throw notFound('waiting policy change');
      await cancelChange(services, pending.agentId, id, caller);
      return c.body(null, 204);
    },
  }),
];
