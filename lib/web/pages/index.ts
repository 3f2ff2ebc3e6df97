import type { PageRoute } from '../page.ts';
import { accountPages } from './account.ts';
import { activityPages } from './activity.ts';
import { agentPages } from './agent.ts';
import { agentListPage } from './agents.ts';
import { approvalPages } from './approval.ts';
import { auditLogPage } from './audit-log.ts';
import { batchPages } from './batches.ts';
import { budgetPages } from './budgets.ts';
import { depositsPage } from './deposits.ts';
import { homePage } from './overview.ts';
import { taskPages } from './tasks.ts';
import { custodyPages } from './custody.ts';
import { inboxPage } from './inbox.ts';
import { intentPages } from './intent.ts';
import { newAgentPages } from './new-agent.ts';
import { operatorPages } from './operator.ts';
import { payPages } from './pay.ts';
import { peoplePages } from './people.ts';
import { statementPages } from './statement.ts';

export const PAGES: PageRoute[] = [
  homePage,
  inboxPage,
  ...approvalPages,
  agentListPage,
  ...newAgentPages,
  ...agentPages,
  ...custodyPages,
  auditLogPage,
  ...budgetPages,
  ...taskPages,
  depositsPage,
  ...intentPages,
  ...activityPages,
  ...batchPages,
  ...statementPages,
  ...payPages,
  ...peoplePages,
  ...accountPages,
  ...operatorPages,
];
