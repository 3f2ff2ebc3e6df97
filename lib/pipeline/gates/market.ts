import { formatAmount, least, toStroops } from '../../core/amount.ts';
import { splitAsset, XLM } from '../../core/asset.ts';
import type { Failure } from '../../core/status.ts';
import type { Conversion, PathPay, Plan } from '../../kinds/plan.ts';
import type { Ledger, PathQuote } from '../../stellar/ledger.ts';
import { pathCosts } from '../../stellar/path-cost.ts';
import { failure } from '../status.ts';

// What gates 1, 5 and 8 ask of the market, for a payment that buys what it pays.

/**
 * The cheapest path that runs only through XLM and allowed assets, or else the direct one. Whoever issues any other
 * could quote low, raise the price and keep the difference.
 */
export async function findPath(
  ledger: Ledger,
  conversion: Conversion,
  allowed: readonly string[],
): Promise<string[]> {
  // What is sure to be denied costs the server nothing.
  if (!allowed.includes(conversion.from) || !allowed.includes(conversion.to)) return [];
  const quotes = await ledger.paths(conversion);
  return (
    quotes?.find(({ path }) => path.every((asset) => asset === XLM || allowed.includes(asset)))?.path ?? []
  );
}

/** Null quotes are a server's that finds no paths. */
export type Prices = { operation: PathPay; quotes: PathQuote[] | null }[];

const pathPaymentsOf = ({ operations }: Plan): PathPay[] =>
  operations.filter((each) => each.type === 'path_pay');

export const readPrices = (ledger: Ledger, plan: Plan): Promise<Prices> =>
  Promise.all(
    pathPaymentsOf(plan).map(async (operation) => {
      const { sendAsset: from, asset: to, amount } = operation;
      return { operation, quotes: await ledger.paths({ from, to, amount }) };
    }),
  );

const UNQUOTED = failure(
  'price_unknown',
  'The Stellar server gives no price for this path. If it is above payWith.max, the ledger takes the fee and pays nothing.',
);

/** Null if the market would take each of them now, as far as the server tells. */
export function checkPrices(prices: Prices, warnings: Failure[]): Failure | null {
  for (const { operation, quotes } of prices) {
    const { sendAsset, sendMax, path } = operation;
    if (quotes?.length === 0)
      return failure('no_path', 'Nobody sells that much of the asset for the one in payWith.');
    const own = quotes?.find((quote) => quote.path.join() === path.join());
    // A server lists only the best paths, so one that it leaves out costs at least as much.
    const cost = (own ?? quotes?.[0])?.cost ?? 0n;
    if (cost > toStroops(sendMax)) {
      const price = `${formatAmount(cost)} ${splitAsset(sendAsset).code}`;
      return failure(
        'price_above_max',
        `This now costs ${price}, and payWith.max is ${sendMax}. Nothing was paid.`,
      );
    }
    if (!own) warnings.push(UNQUOTED);
  }
  return null;
}

/** Stroops, for a plan that is one path payment. Undefined for any other, and where the result cannot be read. */
export function costOf(plan: Plan, resultXdr: string | null): bigint | undefined {
  const [operation] = pathPaymentsOf(plan);
  const [cost] = operation && plan.legs.length === 1 && resultXdr ? pathCosts(resultXdr) : [];
  return operation && cost !== undefined ? least(cost, toStroops(operation.sendMax)) : undefined;
}

/** Why the market refused a payment, by the ledger's code. */
export const MARKET_REFUSALS: Partial<Record<string, string>> = {
  op_over_source_max: 'The price was above payWith.max. The ledger took the fee, and paid nothing.',
  op_too_few_offers:
    'Nobody sold that much of the asset along this path. The ledger took the fee, and paid nothing.',
};
