import { randomBytes } from 'node:crypto';
import { StrKey } from '@stellar/stellar-sdk/base';
import { waitFor } from '../../pipeline/wait.ts';
import { INTENT_TYPES } from '../../kinds/schema.ts';
import { createKeylessAgent } from '../../agents/agents.ts';
import { SYSTEM } from '../../pipeline/services.ts';
import { payeesOf } from '../../policy/payees.ts';
import { policySchema } from '../../policy/schema.ts';
import { fundByFriendbot } from '../../stellar/friendbot.ts';
import { findAgent, statusOf } from '../../db/agents.ts';
import { readPolicy } from '../../db/policies.ts';
import type { LocalPurser } from './server.ts';

export const STARTER = { agentId: 'starter', payee: 'coffee-shop' } as const;

const FUNDING_WAIT_SECONDS = 30;

/** An address that can receive. Nobody has its key. */
export const randomAddress = (): string => StrKey.encodeEd25519PublicKey(randomBytes(32));

/**
 * Gives a new sandbox one funded agent with one payee, so that a first request can pay. Returns the
 * payee's address, or null if the agent has since been changed so that the request would not work.
 */
export async function ensureStarter(
  { services, friendbotUrl }: LocalPurser,
  ownerId: string,
): Promise<string | null> {
  const { db, runtime } = services;
  const read = (): ReturnType<typeof findAgent> => findAgent(db.sql, STARTER.agentId);
  if (!(await read())) {
    const policy = policySchema.parse({
      allowedDestinations: [{ address: randomAddress(), name: STARTER.payee }],
    });
    const starter = {
      id: STARTER.agentId,
      ownerId,
      name: 'Starter',
      capabilities: [...INTENT_TYPES],
      signer: 'managed' as const,
      policy,
    };
    await createKeylessAgent(services, SYSTEM, starter).catch(async (error: unknown) => {
      // Another process on this database may have made it first.
      if (!(await read())) throw error;
    });
  }
  const made = await read();
  const payee = made && payeesOf(await readPolicy(db.sql, made)).find(({ name }) => name === STARTER.payee);
  if (!payee || made.ownerId !== ownerId) return null;
  await fundByFriendbot({ url: friendbotUrl }, payee.address);
  const agent = await waitFor(
    runtime,
    FUNDING_WAIT_SECONDS,
    made,
    read,
    ({ funded, standing }) => funded || standing !== 'active',
  );
  return statusOf(agent) === 'active' ? payee.address : null;
}
