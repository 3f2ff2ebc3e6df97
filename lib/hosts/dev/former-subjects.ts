import { defaultSubject, formerSubject } from '../settings/access.ts';
import { SettingError } from '../settings/read.ts';
import type { Database } from '../../db/database.ts';
import { renameSubject } from '../../identity/subjects.ts';
import type { OwnerKey } from '../../identity/settings.ts';

/** The entries that may have gone by the same former subject. One that names its subject yields to one that does not. */
function heirsOf(entry: OwnerKey, ownerKeys: OwnerKey[]): OwnerKey[] {
  const alike = ownerKeys.filter(
    ({ key, ownerId }) => ownerId === entry.ownerId && formerSubject(key) === formerSubject(entry.key),
  );
  const unnamed = alike.filter(({ key, subject }) => subject === defaultSubject(key));
  return unnamed.length > 0 ? unnamed : alike;
}

/**
 * Gives what an owner did under a former subject their present one. No migration can, as it takes the keys.
 * It must come before any work is taken up. On AWS no subject ever came from a key.
 */
export function renameFormerSubjects(db: Database, ownerKeys: OwnerKey[]): Promise<void> {
  return db.transaction(async (tx) => {
    for (const entry of ownerKeys) {
      const heirs = heirsOf(entry, ownerKeys);
      if (heirs[0] !== entry) continue;
      const found = await renameSubject(tx, entry.ownerId, formerSubject(entry.key), entry.subject);
      if (!found || heirs.every(({ subject }) => subject === entry.subject)) continue;
      const places = heirs.map((heir) => ownerKeys.indexOf(heir) + 1).join(' and ');
      throw new SettingError(
        'API_KEYS',
        `entries ${places} begin alike, so stored votes and intents take them for one person. Give them one subject, or start once with only that person’s key`,
      );
    }
  });
}
