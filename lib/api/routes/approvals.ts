import { reviewBatch } from '../../batches/review.ts';
import { tallyWarnings } from '../../batches/unusual.ts';
import { checkWaiting } from '../../pipeline/check.ts';
import { vote } from '../../pipeline/approvals/approvals.ts';
import type { Services } from '../../pipeline/services.ts';
import { listApprovals } from '../../db/lists.ts';
import type { ApprovalRecord } from '../../db/schema/approvals.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';
import {
  reachAgent,
  reachApproval,
  reachBatch,
  reachIntent,
  type RequestContext,
} from '../../http/context.ts';
import { type Route, route } from '../route.ts';
import { approvalView, approvalViews } from '../views.ts';
import { pageOf } from '../../wire/pages.ts';
import {
  approvalQuery,
  type ApprovalView,
  approvalViewSchema,
  approveSchema,
  rejectSchema,
} from '../../wire/approvals.ts';
import { reasonsToAsk } from '../../pipeline/approvals/reasons.ts';
import { riskText } from '../../pipeline/approvals/risk-text.ts';

const roles = ['approver', 'owner'] as const;

/** What the dashboard warns of. It reads the ledger, so lists go without. */
async function cautionsOn(
  services: Services,
  caller: RequestContext,
  { agentId, intentId, batchId }: ApprovalRecord,
): Promise<Pick<ApprovalView, 'wouldFail' | 'risks' | 'reasons' | 'review'>> {
  if (intentId === null) {
    const { reasons, ...review } = await reviewBatch(
      services,
      caller,
      await reachBatch(services, caller, batchId ?? ''),
    );
    return { wouldFail: review.wouldFail, risks: tallyWarnings(review), reasons, review };
  }
  const { sql } = services.db;
  const stored = await reachIntent(services, caller, intentId);
  const agent = await reachAgent(services, caller, agentId);
  const risks = await findRisks(sql, await readHistory(sql, caller), { ...stored, agent });
  const reasons = await reasonsToAsk(services, agent, stored);
  return { wouldFail: await checkWaiting(services, stored), risks: risks.map(riskText), reasons };
}

export const approvalRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/approvals',
    summary: 'List approvals',
    roles,
    query: approvalQuery,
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
    body: { schema: approveSchema },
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
    body: { schema: rejectSchema },
    replies: { 200: approvalViewSchema },
    async handle({ c, services, caller, id, body }) {
      const approval = await reachApproval(services, caller, id);
      return c.json(
        await approvalView(services, await vote(services, approval, caller, { decision: 'reject', ...body })),
      );
    },
  }),
];
