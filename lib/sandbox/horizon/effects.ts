import { XLM } from '../entries.ts';
import { positionOf } from '../history.ts';
import type { Recorded } from '../history.ts';
import type { Change } from '../state.ts';
import { assetFields, decimal, links, timestamp } from './format.ts';
import type { Json } from './format.ts';

const TYPES = { account_created: 0, account_removed: 1, account_credited: 2, account_debited: 3 };

interface Effect {
  account: string;
  type: keyof typeof TYPES;
  fields?: Json;
}

function effectsOf({ before, after }: Change): Effect[] {
  const entry = after ?? before;
  if (entry?.kind !== 'account' && entry?.kind !== 'trustline') return [];
  const account = entry.owner;
  if (entry.kind === 'account' && !before)
    return [{ account, type: 'account_created', fields: { starting_balance: decimal(entry.balance) } }];

  const [was = 0n, is = 0n] = [before, after].map((state) =>
    state && 'balance' in state ? state.balance : 0n,
  );
  const fields = {
    ...assetFields(entry.kind === 'account' ? XLM : entry.asset),
    amount: decimal(is > was ? is - was : was - is),
  };
  const effects: Effect[] =
    is === was ? [] : [{ account, type: is > was ? 'account_credited' : 'account_debited', fields }];
  return entry.kind === 'account' && !after ? [...effects, { account, type: 'account_removed' }] : effects;
}

/** Only the effects on balances, and none where the balance ends as it began. */
export function effectResources(record: Recorded, origin: string, address?: string): Json[] {
  return record.effects.operations.flatMap((changes, index) =>
    changes.flatMap(effectsOf).flatMap(({ account, type, fields }, place) => {
      if (address && account !== address) return [];
      const operation = String(positionOf(record.ledger, record.order) + BigInt(index + 1));
      const token = `${operation}-${place + 1}`;
      return {
        _links: links(origin, {
          operation: `/operations/${operation}`,
          succeeds: `/effects?order=desc&cursor=${token}`,
          precedes: `/effects?order=asc&cursor=${token}`,
        }),
        id: `${operation.padStart(19, '0')}-${String(place + 1).padStart(10, '0')}`,
        paging_token: token,
        account,
        type,
        type_i: TYPES[type],
        created_at: timestamp(record.closeTime),
        ...fields,
      };
    }),
  );
}
