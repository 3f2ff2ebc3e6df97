import {
  deleteSharedBudget,
  listSharedBudgets,
  putSharedBudget,
  readSharedBudget,
  sharedBudgetViews,
} from '../../agents/shared-budgets.ts';
import { refuseSecrets } from '../../core/refusal.ts';
import { one } from '../../db/database.ts';
import { ownerIdOf } from '../../http/context.ts';
import { sharedBudgetSchema, sharedBudgetViewSchema } from '../../wire/budgets.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import { type Route, route } from '../route.ts';

export const budgetRoutes: Route[] = [
  route({
    method: 'PUT',
    path: '/v1/budgets/:id',
    summary: 'Make or replace the shared budget with this name; a change that loosens it may have to wait',
    roles: ['owner'],
    body: { schema: sharedBudgetSchema },
    replies: { 200: sharedBudgetViewSchema, 202: sharedBudgetViewSchema },
    async handle({ c, services, caller, id, body }) {
      refuseSecrets({ name: id }, 'invalid_request');
      const ownerId = ownerIdOf(caller);
      const budget = await putSharedBudget(services, ownerId, caller, id, body);
      return c.json(
        one(await sharedBudgetViews(services.db.sql, ownerId, [budget])),
        budget.pending ? 202 : 200,
      );
    },
  }),
  route({
    method: 'GET',
    path: '/v1/budgets',
    summary: 'List the shared budgets, with what each has spent, reserved and left',
    roles: ['owner'],
    query: pageQuery,
    replies: { 200: pageOf(sharedBudgetViewSchema) },
    async handle({ c, services: { db }, caller, query }) {
      const { data, nextCursor } = await listSharedBudgets(db.sql, ownerIdOf(caller), query);
      return c.json({ data: await sharedBudgetViews(db.sql, ownerIdOf(caller), data), nextCursor });
    },
  }),
  route({
    method: 'GET',
    path: '/v1/budgets/:id',
    summary: 'Read the shared budget with this name',
    roles: ['owner'],
    replies: { 200: sharedBudgetViewSchema },
    async handle({ c, services: { db }, caller, id }) {
      const budget = await readSharedBudget(db.sql, ownerIdOf(caller), id);
      return c.json(one(await sharedBudgetViews(db.sql, budget.ownerId, [budget])));
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/budgets/:id',
    summary: 'Delete a shared budget that no policy or other budget names',
    roles: ['owner'],
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      await deleteSharedBudget(services, ownerIdOf(caller), caller, id);
      return c.body(null, 204);
    },
  }),
];
