import * as z from 'zod';
import { XLM } from '../../core/asset.ts';
import type { Operation, RawChange } from '../account-part.ts';
import { assetOf, stroops } from './replies.ts';

const OPERATION_BITS = 0xfffn;

const optional = z.string().optional();
const reserves = z.array(
  z.object({ asset: z.string().transform((name) => (name === 'native' ? XLM : name)), amount: stroops }),
);

type Amounts = { asset: string; amount: bigint }[];

const transfer = (sign: bigint): z.ZodType<Amounts> =>
  z
    .object({ asset_code: optional, asset_issuer: optional, amount: stroops })
    .transform((effect) => [
      { asset: assetOf(effect.asset_code, effect.asset_issuer), amount: sign * effect.amount },
    ]);

/** The effects that change a balance. */
const AMOUNTS: Partial<Record<string, z.ZodType<Amounts>>> = {
  account_credited: transfer(1n),
  account_debited: transfer(-1n),
  account_created: z
    .object({ starting_balance: stroops })
    .transform((effect) => [{ asset: XLM, amount: effect.starting_balance }]),
  trade: z
    .object({
      bought_asset_code: optional,
      bought_asset_issuer: optional,
      bought_amount: stroops,
      sold_asset_code: optional,
      sold_asset_issuer: optional,
      sold_amount: stroops,
    })
    .transform((effect) => [
      {
        asset: assetOf(effect.bought_asset_code, effect.bought_asset_issuer),
        amount: effect.bought_amount,
      },
      { asset: assetOf(effect.sold_asset_code, effect.sold_asset_issuer), amount: -effect.sold_amount },
    ]),
  liquidity_pool_deposited: z
    .object({ reserves_deposited: reserves })
    .transform((effect) =>
      effect.reserves_deposited.map(({ asset, amount }) => ({ asset, amount: -amount })),
    ),
  liquidity_pool_withdrew: z
    .object({ reserves_received: reserves })
    .transform((effect) => effect.reserves_received),
};

/** An effect that cannot be read changes nothing here, and so shows as a gap and does not stop the reading. */
export const effectRecord = z
  .looseObject({ paging_token: z.string().regex(/^\d{1,19}-\d{1,10}$/), type: z.string() })
  .transform((effect) => {
    const id = BigInt(effect.paging_token.replace(/-.*/, ''));
    return {
      paging_token: effect.paging_token,
      type: effect.type,
      account: effect.account,
      ledger: Number(id >> 32n),
      /** The paging token of its transaction. */
      transaction: id & ~OPERATION_BITS,
      operation: Number(id & OPERATION_BITS) - 1,
      amounts: AMOUNTS[effect.type]?.safeParse(effect).data ?? [],
    };
  });
export type Effect = z.output<typeof effectRecord>;

export function changesOfEffects(effects: Effect[], operations: Operation[], address: string): RawChange[] {
  const credited = new Set(
    effects.filter(({ type }) => type === 'account_credited').map(({ operation }) => operation),
  );
  return effects.flatMap(({ type, operation, amounts }) => {
    const { source, body } = operations[operation] ?? {};
    // A path payment's sender is told of each trade on the way, besides the debit.
    if (type === 'trade' && source === address && body?.type.startsWith('pathPayment')) return [];
    // A contract transfer that creates the account is reported as both.
    if (type === 'account_created' && credited.has(operation)) return [];
    return amounts.map((amount) => ({ operation, ...amount }));
  });
}
