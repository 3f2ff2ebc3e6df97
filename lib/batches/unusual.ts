import { splitAddress } from '../core/address.ts';
import { toStroops } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { memoKey } from '../core/memo.ts';
import type { Failure } from '../core/status.ts';
import { assetImitates, findLookalikes } from '../pipeline/approvals/lookalike.ts';
import { RISK_LABELS } from '../pipeline/approvals/risk-text.ts';
import type { History } from '../pipeline/approvals/risks.ts';
import type { Row } from '../pipeline/batches/rows.ts';
import { type BatchReview, ROW_WARNINGS, type RowFault, type RowSummary } from '../wire/batches.ts';

// What a person should look at first, among more rows than they will read. Pure, and linear in the rows.

const LARGEST_SHOWN = 5;

type Warning = BatchReview['warnings'][number];

export interface Known {
  /** Null for a viewer who may not know what the agent has paid. */
  history: History | null;
  /** The policy's, which no warning quotes. */
  payees: string[];
  assets: string[];
  repeats: RowFault[];
}

const summaryOf = ({ index, intent: { destination, payee, asset, amount } }: Row): RowSummary => ({
  index,
  destination,
  payee,
  asset,
  amount,
});

/** By address, what it resembles. The policy outranks history, where a forgery may have been paid once. */
function lookalikesOf(rows: Row[], { history, payees }: Known): Map<string, string> {
  const named = new Set(payees);
  const addresses = [...new Set(rows.map(({ intent }) => intent.destination))];
  const unnamed = addresses.filter((address) => !named.has(address));
  const found = new Map<string, string>();
  // Many customers of one exchange are no forgery of each other, so rows are compared by their accounts.
  const accountOf = (address: string): string => splitAddress(address).account;
  const inBatch = findLookalikes(unnamed.map(accountOf), addresses.map(accountOf));
  for (const address of unnamed) {
    const other = inBatch.get(accountOf(address));
    if (other && !history?.paid.has(address)) found.set(address, `${other}, which another row pays`);
  }
  for (const [address, known] of findLookalikes(unnamed, [...(history?.paid.keys() ?? [])]))
    found.set(address, `${known}, which has been paid before`);
  for (const [address, known] of findLookalikes(addresses, payees))
    found.set(address, history?.paid.has(known) ? known : 'one that the policy names');
  return found;
}

export function warningsOn(rows: Row[], known: Known): Warning[] {
  const { history } = known;
  const lookalikes = lookalikesOf(rows, known);
  const others = [XLM, ...known.assets, ...(history?.assets ?? [])];
  const copied = [...new Set(rows.map(({ intent }) => intent.asset))].filter((asset) =>
    others.some((other) => assetImitates(asset, other)),
  );
  const repeats = new Map(known.repeats.map(({ index, detail }) => [index, detail]));
  const amounts = new Map<string, Set<string>>();
  const warnings: Warning[] = [];
  for (const row of rows) {
    const { destination, memo, asset, amount } = row.intent;
    const warn = (code: Warning['code'], detail: string): unknown =>
      warnings.push({ ...summaryOf(row), code, detail });
    const original = lookalikes.get(destination);
    if (original) warn('lookalike_address', `${RISK_LABELS.lookalike_address}: it resembles ${original}.`);
    if (copied.includes(asset)) warn('lookalike_asset', `${RISK_LABELS.lookalike_asset}: check its issuer.`);

    const payee = `${destination} ${asset} ${memoKey(memo)}`;
    const before = amounts.get(payee);
    if (before)
      warn('duplicate', `An earlier row pays this payee ${before.has(amount) ? 'the same amount' : 'too'}.`);
    amounts.set(payee, (before ?? new Set<string>()).add(amount));
    const repeat = repeats.get(row.index);
    if (repeat) warn('repeat', repeat);

    if (!history || before) continue;
    const memos = history.paid.get(destination);
    if (!memos) warn('first_payment', `${RISK_LABELS.first_payment}.`);
    else if (!memos.has(memoKey(memo))) warn('new_memo', `${RISK_LABELS.new_memo} from earlier payments.`);
  }
  return ROW_WARNINGS.flatMap((code) => warnings.filter((warning) => warning.code === code));
}

export const WARNING_LABELS = { ...RISK_LABELS, duplicate: 'Payee of an earlier row' };

/** One line for each kind. */
export const tallyWarnings = ({ warnings }: Pick<BatchReview, 'warnings'>): Failure[] =>
  ROW_WARNINGS.flatMap((code) => {
    const { length } = warnings.filter((warning) => warning.code === code);
    return length > 0
      ? { code, message: `${WARNING_LABELS[code]}: ${length} ${length === 1 ? 'row' : 'rows'}.` }
      : [];
  });

export function largestOf(rows: Row[]): RowSummary[] {
  const shown = new Map<string, number>();
  return rows
    .map((row) => ({ row, stroops: toStroops(row.intent.amount) }))
    .toSorted((a, b) => Number(b.stroops - a.stroops))
    .flatMap(({ row }) => {
      const place = (shown.get(row.intent.asset) ?? 0) + 1;
      shown.set(row.intent.asset, place);
      return place <= LARGEST_SHOWN ? summaryOf(row) : [];
    });
}
