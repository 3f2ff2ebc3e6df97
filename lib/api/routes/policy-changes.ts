import { cancelChange, findChange, listChanges } from '../../agents/policy-changes.ts';
import { cancelBudgetChange } from '../../agents/shared-budgets.ts';
import type { PolicyChange } from '../../agents/tables.ts';
import { assertReach, canReach, ownerIdOf } from '../../http/context.ts';
import { type Route, route } from '../route.ts';
import { pageOf } from '../../wire/pages.ts';
import { policyChangeViewSchema, type PolicyChangeView } from '../../wire/policy.ts';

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
      const rows = await listChanges(services.db.sql, id);
      return c.json({ data: rows.map(policyChangeView), nextCursor: null });
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/policy-changes/:id',
    summary: 'Cancel a change that waits, to a policy or a shared budget',
    roles: ['owner'],
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      const pending = await findChange(services.db.sql, id);
      if (pending && (await canReach(services, caller, pending.agentId)))
        await cancelChange(services, pending.agentId, id, caller);
      else await cancelBudgetChange(services, ownerIdOf(caller), caller, id);
      return c.body(null, 204);
    },
  }),
];
