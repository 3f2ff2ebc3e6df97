import type { Weights } from '../../db/schema/movements.ts';

/** What `after` has that `before` does not. An absent key weighs nothing. */
export function weightsChanged(before: Weights, after: Weights): Weights {
  const changed = Object.keys({ ...before, ...after }).flatMap((name) => {
    const weight = after[name] ?? 0;
    // The ledger itself removes a pre-authorised transaction once it is used.
    const wasUsed = name.startsWith('T') && weight === 0;
    return weight === (before[name] ?? 0) || wasUsed ? [] : [[name, weight] as const];
  });
  return Object.fromEntries(changed);
}

/** Without what `recovery_signer` intents for `keys` can have done: add those, and remove an earlier one. */
export function beyondRecoveryKeys(weights: Weights, ownKey: string, keys: string[]): Weights {
  const isOurs = ([name, weight]: [string, number]): boolean =>
    weight === 0
      ? keys.length > 0 && name.startsWith('G') && name !== ownKey
      : weight === 1 && keys.includes(name);
  return Object.fromEntries(Object.entries(weights).filter((entry) => !isOurs(entry)));
}
