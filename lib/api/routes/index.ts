import type { Route } from '../route.ts';
import { agentRoutes } from './agents.ts';
import { approvalRoutes } from './approvals.ts';
import { batchRoutes } from './batches.ts';
import { budgetRoutes } from './budgets.ts';
import { taskRoutes } from './tasks.ts';
import { fleetRoutes } from './fleet.ts';
import { instructionRoutes } from './instructions.ts';
import { intentRoutes } from './intents.ts';
import { keyRoutes } from './keys.ts';
import { laneRoutes } from './lanes.ts';
import { operatorRoutes } from './operator.ts';
import { mcpRoutes } from './mcp.ts';
import { payOnceRoute } from './payments.ts';
import { peopleRoutes } from './people.ts';
import { policyRoutes } from './policy.ts';
import { reportRoutes } from './reports.ts';
import { scheduleRoutes } from './schedules.ts';
import { statementRoutes } from './statements.ts';
import { reconcileRoutes } from './reconcile.ts';
import { custodyRoutes } from './custody.ts';
import { contractRoutes } from './contracts.ts';
import { topUpRoutes } from './top-ups.ts';
import { webhookRoutes } from './webhooks.ts';

const V1: readonly Route[] = [
  ...agentRoutes,
  ...policyRoutes,
  ...budgetRoutes,
  ...taskRoutes,
  ...intentRoutes,
  payOnceRoute,
  ...batchRoutes,
  ...instructionRoutes,
  ...scheduleRoutes,
  ...webhookRoutes,
  ...approvalRoutes,
  ...keyRoutes,
  ...operatorRoutes,
  ...statementRoutes,
  ...reportRoutes,
  ...reconcileRoutes,
  ...custodyRoutes,
  ...topUpRoutes,
  ...contractRoutes,
  ...fleetRoutes,
  ...laneRoutes,
  ...peopleRoutes,
];

export const ROUTES: readonly Route[] = [...V1, ...mcpRoutes(V1)];
