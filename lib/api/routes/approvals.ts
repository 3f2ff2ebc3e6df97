import * as z from 'zod';
import { approvalSignatureSchema } from '../../kinds/approval.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { notFound } from '../../core/refusal.ts';
import { hashSchema, idSchema, labelSchema, textSchema } from '../../core/text.ts';
import { checkWaiting } from '../../pipeline/check.ts';
import { vote } from '../../pipeline/approvals/approvals.ts';
import type { Services } from '../../pipeline/services.ts';
import { findApproval } from '../../db/approvals.ts';
import { listApprovals } from '../../db/lists.ts';
import { APPROVAL_STATUSES, type ApprovalRecord } from '../../db/schema/approvals.ts';
import { riskText } from '../../web/parts/risks.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';
import { canReach, reachAgent, reachIntent, type RequestContext } from '../../http/context.ts';
import { pageOf, pageQuery, type Route, route } from '../route.ts';
import { type ApprovalView, approvalView, approvalViews, approvalViewSchema } from '../views.ts';

const roles = ['approver', 'owner'] as const;

export async function reachApproval(
  services: Services,
  caller: RequestContext,
  id: string,
): Promise<ApprovalRecord> {
  const approval = await findApproval(services.db.sql, id);
  if (!approval || !(await canReach(services, caller, approval.agentId))) throw notFound('approval');
  return approval;
}

/** What the dashboard warns of. It reads the ledger, so lists go without. */
async function cautionsOn(
  services: Services,
  caller: RequestContext,
  { agentId, intentId }: ApprovalRecord,
): Promise<Pick<ApprovalView, 'wouldFail' | 'risks'>> {
  const { sql } = services.db;
  const stored = await reachIntent(services, caller, intentId);
  const agent = await reachAgent(services, caller, agentId);
  const risks = await findRisks(sql, await readHistory(sql, caller), { ...stored, agent });
  return { wouldFail: await checkWaiting(services, stored), risks: risks.map(riskText) };
}

export const approvalRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/approvals',
    summary: 'List approvals',
    roles,
    query: pageQuery.extend({
      agentId: idSchema.optional(),
      intentId: idSchema.optional(),
      reference: labelSchema(MAX_LENGTH.reference).optional(),
      status: z.enum(APPROVAL_STATUSES).optional(),
    }),
    replies: { 200: pageOf(approvalViewSchema) },
    async handle({ c, services, caller, query }) {
      const { data, nextCursor } = await listApprovals(services.db.sql, caller, query);
      return c.json({ data: await approvalViews(services, data), nextCursor });
    },
  }),
  route({
    method: 'GET',
    path: '/v1/approvals/:id',
    summary: 'Read an approval, and whether its intent would fail now',
    roles,
    replies: { 200: approvalViewSchema },
    async handle({ c, services, caller, id }) {
      const approval = await reachApproval(services, caller, id);
      const cautions = approval.status === 'pending' && (await cautionsOn(services, caller, approval));
      return c.json({ ...(await approvalView(services, approval)), ...cautions });
    },
  }),
  route({
    method: 'POST',
    path: '/v1/approvals/:id/approve',
    summary: 'Approve the intent with this hash',
    roles,
    body: {
      schema: z.strictObject({ intentHash: hashSchema, signature: approvalSignatureSchema.optional() }),
    },
    replies: { 200: approvalViewSchema },
    async handle({ c, services, caller, id, body }) {
      const approval = await reachApproval(services, caller, id);
      return c.json(
        await approvalView(
          services,
          await vote(services, approval, caller, { decision: 'approve', ...body }),
        ),
      );
    },
  }),
  route({
    method: 'POST',
    path: '/v1/approvals/:id/reject',
    summary: 'Reject the intent',
    roles,
    body: { schema: z.strictObject({ comment: textSchema(MAX_LENGTH.comment).optional() }) },
    replies: { 200: approvalViewSchema },
    async handle({ c, services, caller, id, body }) {
      const approval = await reachApproval(services, caller, id);
      return c.json(
        await approvalView(services, await vote(services, approval, caller, { decision: 'reject', ...body })),
      );
    },
  }),
];
