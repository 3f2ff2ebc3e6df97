import { and, eq } from 'drizzle-orm';
import { LRUCache } from 'lru-cache';
import type { Policy } from '../policy/schema.ts';
import { one, type Sql } from './database.ts';
import { type Agent, policies } from './schema/agents.ts';

// Keyed by content, and the hash is read from the agent's row each time, so a change is live at once.
const byHash = new LRUCache<string, Policy>({
  maxSize: 200_000,
  sizeCalculation: (policy) => 20 + policy.allowedDestinations.length + policy.blockedDestinations.length,
});

export async function readPolicy(
  db: Sql,
  agent: Pick<Agent, 'id' | 'policyVersion' | 'policyHash'>,
): Promise<Policy> {
  const cached = byHash.get(agent.policyHash);
  if (cached) return cached;
  const { policy } = one(
    await db
      .select({ policy: policies.policy })
      .from(policies)
      .where(and(eq(policies.agentId, agent.id), eq(policies.version, agent.policyVersion))),
  );
  byHash.set(agent.policyHash, policy);
  return policy;
}
