import { isContract, splitAddress } from '../../core/address.ts';
import { formatAmount, greatest, toStroops } from '../../core/amount.ts';
import { splitAsset, XLM } from '../../core/asset.ts';
import { inChunks } from '../../core/chunks.ts';
import { INCONCLUSIVE } from '../../core/forecast.ts';
import type { Failure } from '../../core/status.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { planOf } from '../../kinds/kinds.ts';
import { type LedgerAccount, LedgerUnavailableError } from '../../stellar/ledger.ts';
import { spendableOf, spendableXlm } from '../../stellar/spendable.ts';
import type { BatchReview, RowFault } from '../../wire/batches.ts';
import type { Services } from '../services.ts';
import { failure } from '../status.ts';
import { faultOf, type Row, totalsOfRows, without } from './rows.ts';

// What the ledger would say of a batch now. Nothing is locked or written.

/** A request has 30 seconds on Lambda. */
const READING_MS = 8000;
/** Horizon takes a request for each account, and a public one allows 3,600 an hour for all that Purser does. */
const FROM_HORIZON = { atOnce: 25, most: 1000 };
const FROM_RPC = { atOnce: 500, most: Infinity };

export type Forecast = Pick<BatchReview, 'shortfalls' | 'failing' | 'unchecked' | 'wouldFail'>;

/** Null for an account that does not exist. One that could not be read is left out. */
export type Payees = Map<string, LedgerAccount | null>;

const accountOf = ({ intent }: Row): string => splitAddress(intent.destination).account;
const issuedIn = (rows: Row[]): string[] =>
  [...new Set(rows.flatMap(({ intent }) => planOf(intent).assets))].filter((asset) => asset !== XLM);

function unlessUnavailable(error: unknown): null {
  if (error instanceof LedgerUnavailableError) return null;
  throw error;
}

export async function readPayees({ ledger, runtime }: Services, rows: Row[]): Promise<Payees> {
  const until = runtime.now() + READING_MS;
  const { atOnce, most } = (await ledger.keepsAccountHistory()) ? FROM_HORIZON : FROM_RPC;
  const addresses = [...new Set(rows.map(accountOf))].filter((address) => !isContract(address));
  const assets = issuedIn(rows);
  const payees: Payees = new Map();
  for (const some of inChunks(addresses.slice(0, most), atOnce)) {
    const view = runtime.now() < until && (await ledger.accounts(some, assets).catch(unlessUnavailable));
    if (!view) break;
    for (const address of some) payees.set(address, view.accounts.get(address) ?? null);
  }
  return payees;
}

async function failingRows(
  rows: Row[],
  payees: Payees,
  agent: LedgerAccount,
  baseReserve: bigint,
): Promise<RowFault[]> {
  // Gate 5 needs Stellar's XDR, which the api does not load until it must.
  const { reach } = await import('../gates/simulate-operation.ts');
  const accounts = new Map(
    [...payees].flatMap(([address, account]) => (account ? [[address, account]] : [])),
  );
  const received = new Map<string, bigint>();
  const created = new Set<string>();
  return rows.flatMap((row) => {
    const { destination, asset, amount, memo, createAccount } = row.intent;
    const address = accountOf(row);
    if (!accounts.has(address) && asset === XLM && (createAccount || created.has(address))) {
      if (!created.has(address) && toStroops(amount) < 2n * baseReserve) {
        const message = `A new account needs at least ${formatAmount(2n * baseReserve)} XLM.`;
        return faultOf(row.index, { code: 'below_reserve', message });
      }
      created.add(address);
      return [];
    }
    const sum = (received.get(`${address} ${asset}`) ?? 0n) + toStroops(amount);
    const context = {
      agent,
      accounts,
      baseReserve,
      ownFee: 0n,
      memoGiven: !!memo,
      inFlight: [],
      warnings: [],
    };
    const error = reach(context, destination, asset, sum);
    if (!error) received.set(`${address} ${asset}`, sum);
    return error ? faultOf(row.index, error) : [];
  });
}

function shortfallsOf(
  rows: Row[],
  agent: LedgerAccount,
  baseReserve: bigint,
  promised: ReadonlyMap<string, bigint>,
): Forecast['shortfalls'] {
  return [...totalsOfRows(rows)].flatMap(([asset, needed]) => {
    const line = agent.trustlines.get(asset);
    const spendable = asset === XLM ? spendableXlm(agent, baseReserve) : line ? spendableOf(line) : 0n;
    const available = greatest(0n, spendable - (promised.get(asset) ?? 0n));
    if (needed <= available || splitAsset(asset).issuer === agent.address) return [];
    return {
      asset,
      needed: formatAmount(needed),
      available: formatAmount(available),
      short: formatAmount(needed - available),
    };
  });
}

function gravest(
  { shortfalls, failing, unchecked }: Omit<Forecast, 'wouldFail'>,
  count: number,
): Failure | null {
  const lacks = shortfalls.map(({ asset, short }) => `${short} ${splitAsset(asset).code}`).join(' and ');
  const found = [
    lacks &&
      failure('insufficient_balance', `The account is ${lacks} short, so the batch would wait for funds.`),
    failing.length > 0 && failure('rows_would_fail', `${failing.length} of its ${count} rows would fail.`),
    unchecked > 0 &&
      failure(INCONCLUSIVE, `${unchecked} of its ${count} rows could not be checked on the ledger.`),
  ].filter((each) => !!each);
  return found[0] ? failure(found[0].code, found.map(({ message }) => message).join(' ')) : null;
}

/** `promised` is what the agent's other unfinished intents have reserved, in stroops by asset. */
export async function forecastBatch(
  services: Services,
  { address, contractAddress }: Agent,
  rows: Row[],
  promised: ReadonlyMap<string, bigint>,
  {
    denied = [],
    reading = readPayees(services, rows),
  }: { denied?: RowFault[]; reading?: Promise<Payees> } = {},
): Promise<Forecast> {
  const [payees, head, own] = await Promise.all([
    reading,
    services.watch.head().catch(unlessUnavailable),
    services.ledger.accounts(address ? [address] : [], issuedIn(rows)).catch(unlessUnavailable),
  ]);
  const agent = own?.accounts.get(address ?? '');
  const found: Omit<Forecast, 'wouldFail'> = { shortfalls: [], failing: denied, unchecked: rows.length };
  // Only a simulation of each call can tell what a contract holds or takes.
  if (agent && head && contractAddress === null) {
    const checked = rows.filter((row) => payees.has(accountOf(row)));
    found.unchecked -= checked.length;
    const refused = await failingRows(without(checked, denied), payees, agent, head.baseReserve);
    found.failing = [...denied, ...refused].toSorted((a, b) => a.index - b.index);
    found.shortfalls = shortfallsOf(without(rows, found.failing), agent, head.baseReserve, promised);
  }
  return { ...found, wouldFail: gravest(found, rows.length) };
}
