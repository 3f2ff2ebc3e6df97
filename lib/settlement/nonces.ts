import { and, between, eq, gte, isNull, lte, sql } from 'drizzle-orm';
import { isContract } from '../core/address.ts';
import { addSeconds, type Sql } from '../db/database.ts';
import { type AccountRef, findCursor, movementsOf } from '../db/movements.ts';
import type { Entry } from '../db/schema/attempts.ts';
import { movements } from '../db/schema/movements.ts';
import type { Soroban } from '../stellar/soroban/soroban.ts';
import { readMinTemporaryTtl } from '../stellar/soroban/storage.ts';
import type { Proof } from './proof.ts';

/** Far more than an entry's ledgers take. */
const LONGEST_LIFE_SECONDS = 86_400;

/** What the history that has been read says of an entry's nonce. Null until it reaches the entry's last ledger. */
async function findNonceUse(db: Sql, entry: Entry): Promise<Proof | null> {
  const { agentId, builtAtLedger, expiresAtLedger, createdAt } = entry;
  const payer: AccountRef = { agentId, account: isContract(entry.source) ? 'contract' : 'own' };
  // First, so that the movements are at least as new as the checkpoint.
  const cursor = await findCursor(db, payer);
  const own = movementsOf(payer);
  const [use] = await db
    .select({ ledger: movements.ledger })
    .from(movements)
    .where(
      and(
        own,
        between(movements.ledger, builtAtLedger, expiresAtLedger),
        eq(movements.successful, true),
        sql`${movements.nonces} ? ${String(entry.nonce)}`,
      ),
    );
  if (use) return { outcome: 'used', ledger: use.ledger };
  if (!cursor || cursor.checked.ledger < expiresAtLedger) return null;
  if (cursor.since && cursor.since > createdAt) return { outcome: 'unproven' };
  const endedBy = addSeconds(createdAt, LONGEST_LIFE_SECONDS);
  const gaps = and(
    own,
    isNull(movements.hash),
    gte(movements.ledger, builtAtLedger),
    lte(movements.gapSince, endedBy),
  );
  return { outcome: (await db.$count(movements, gaps)) === 0 ? 'expired' : 'unproven' };
}

/** Of the time for which the network remembers a used nonce. A vote may have raised that since, so this leaves a margin. */
const TRUSTED_SHARE = 0.7;

/** The seller submits, and nothing that it says is proof. Null means "not known yet", never "not paid". */
export async function seekNonceProof(db: Sql, soroban: Soroban, entry: Entry): Promise<Proof | null> {
  const { asOf, usedAt } = await soroban.nonce(entry.source, entry.nonce);
  if (usedAt !== null) return { outcome: 'used', ledger: usedAt };
  if (asOf <= entry.expiresAtLedger) return null;
  const remembered = (await readMinTemporaryTtl(soroban)) ?? 0;
  if (asOf < entry.builtAtLedger + remembered * TRUSTED_SHARE) return { outcome: 'expired' };
  // After a long outage only the account's history can tell.
  return findNonceUse(db, entry);
}
