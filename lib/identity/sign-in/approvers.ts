import { and, eq, inArray, isNull, type SQL, sql } from 'drizzle-orm';
import { Refusal } from '../../core/refusal.ts';
import { NOW, type Sql } from '../../db/database.ts';
import { selectPeople, type StoredPerson } from '../people.ts';
import { apiKeys } from '../../db/schema/keys.ts';
import { passkeys, people } from '../../db/schema/people.ts';
import type { RequestContext } from '../../http/context.ts';
import type { Proof } from './proof.ts';

// An address or a subject is no secret, so any owner can name it. Only its holder learns who has, and only
// their own sign-in makes one of those owners their default.

const MAX_OWNERS = 200;

export class OwnerNotChosen extends Refusal {
  readonly owners: string[];

  constructor(owners: string[]) {
    const detail = 'More than one owner has named you. Choose one, with "owner" or the header Purser-Owner.';
    super(401, 'choose_owner', detail, { owners });
    this.owners = owners;
  }
}

function holdersOf(db: Sql, { method, identity }: Proof): SQL | undefined {
  if (method === 'wallet') return eq(people.wallet, identity);
  if (method === 'passkey') {
    const holder = db
      .select({ id: passkeys.personId })
      .from(passkeys)
      .where(eq(passkeys.credentialId, identity));
    return inArray(people.id, holder);
  }
  const issuer = identity.slice(0, identity.indexOf(' '));
  return and(eq(people.oidcIssuer, issuer), eq(people.oidcSubject, identity.slice(issuer.length + 1)));
}

function selectNamed(db: Sql, proof: Proof): Promise<StoredPerson[]> {
  const chosen = proof.ownerId ? eq(apiKeys.ownerId, proof.ownerId) : undefined;
  const order = sql`${people.acceptedAt} nulls last, ${apiKeys.ownerId}`;
  return selectPeople(db, and(holdersOf(db, proof), chosen), MAX_OWNERS, order);
}

/** For the owner that they ask for, else the first that they signed in for, else the only one that has named them. */
export async function approverOf(db: Sql, proof: Proof): Promise<StoredPerson | undefined> {
  const named = await selectNamed(db, proof);
  const [first] = named;
  if (!first || first.person.acceptedAt) return first;
  if (named.length > 1 && !proof.ownerId) throw new OwnerNotChosen(named.map(({ key }) => key.ownerId));
  await db
    .update(people)
    .set({ acceptedAt: NOW })
    .where(and(eq(people.id, first.person.id), isNull(people.acceptedAt)));
  return first;
}

export async function otherOwners(
  db: Sql,
  { role, ownerId, credentialId }: RequestContext,
): Promise<string[]> {
  const method = (['wallet', 'oidc'] as const).find((shared) => credentialId.startsWith(`${shared}:`));
  if (!method || role !== 'approver') return [];
  const named = await selectNamed(db, { method, identity: credentialId.slice(method.length + 1) });
  return named.map(({ key }) => key.ownerId).filter((other) => other !== ownerId);
}
