import { INT64_MAX, XLM } from '../entries.ts';
import { convertAlong } from '../market/convert.ts';
import { isIssued } from '../names.ts';
import type { Network } from '../network.ts';
import { Draft } from '../state.ts';
import type { State } from '../state.ts';
import { assetFields, decimal } from './format.ts';
import type { Json } from './format.ts';
import { badField, problem } from './problems.ts';

// Horizon's defaults.
const MAX_HOPS = 3;
const MAX_ASSETS = 15;
const PATHS_PER_ASSET = 5;

type Read = (name: string) => string;

function validAsset(field: string, name: string): string {
  if (name === 'native') return XLM;
  if (isIssued(name)) return name;
  throw badField(field, 'Asset must be the string "native" or a string of the form "Code:IssuerAccountID"');
}

function readFixedEnd(read: Read, end: string): { asset: string; amount: bigint } {
  const isNative = read(`${end}_asset_type`) === 'native';
  const name = isNative ? 'native' : `${read(`${end}_asset_code`)}:${read(`${end}_asset_issuer`)}`;
  const [, whole = '0', fraction = ''] = /^(\d{1,12})(?:\.(\d{1,7}))?$/.exec(read(`${end}_amount`)) ?? [];
  const amount = BigInt(whole + fraction.padEnd(7, '0'));
  if (amount === 0n || amount > INT64_MAX) throw badField(`${end}_amount`, 'Amount must be positive');
  return { asset: validAsset(`${end}_asset_type`, name), amount };
}

/** The assets that are listed, or else those that the account holds. */
function readOpenEnd(state: State, read: Read, end: string): string[] {
  const [list, address] = [read(`${end}_assets`), read(`${end}_account`)];
  if (!list === !address) throw problem('bad_request');
  if (address) {
    const lines = state.ownedBy(address).filter((entry) => entry.kind === 'trustline');
    return state.account(address) ? [XLM, ...lines.map(({ asset }) => asset)] : [];
  }
  const names = list.split(',');
  if (names.length > MAX_ASSETS)
    throw badField(`${end}_assets`, `list of assets exceeds maximum length of ${MAX_ASSETS}`);
  return names.map((name) => validAsset(`${end}_assets`, name));
}

/** For each asset, those that it buys. */
function marketsOf(state: State): Map<string, Set<string>> {
  const markets = new Map<string, Set<string>>();
  const link = (from: string, to: string): unknown =>
    markets.set(from, (markets.get(from) ?? new Set<string>()).add(to));
  for (const { buys, sells } of state.offers()) link(buys, sells);
  for (const { assetA, assetB } of state.pools()) {
    link(assetA, assetB);
    link(assetB, assetA);
  }
  return markets;
}

function routes(markets: Map<string, Set<string>>, soFar: string[], to: string): string[][] {
  const at = soFar.at(-1) ?? '';
  if (at === to) return [soFar];
  if (soFar.length > MAX_HOPS) return [];
  const onward = [...(markets.get(at) ?? [])].filter((asset) => !soFar.includes(asset));
  return onward.flatMap((asset) => routes(markets, [...soFar, asset], to));
}

/** `/paths/strict-receive` and `/paths/strict-send`: for each asset the best few, best first. */
export function pathsResource(
  { state, history }: Network,
  url: URL,
  rounding: 'strictReceive' | 'strictSend',
): Json {
  const read: Read = (name) => url.searchParams.get(name) ?? '';
  const forwards = rounding === 'strictSend';
  const fixed = readFixedEnd(read, forwards ? 'source' : 'destination');
  const taker = read('source_account') || undefined;
  const markets = marketsOf(state);
  const records = readOpenEnd(state, read, forwards ? 'destination' : 'source').flatMap((open) => {
    const [from, to] = forwards ? [fixed.asset, open] : [open, fixed.asset];
    return routes(markets, [from], to)
      .map((assets) => ({
        path: assets.slice(1, -1),
        ...convertAlong(new Draft(state, history.latest), taker, assets, fixed.amount, rounding),
      }))
      .filter(({ end, received }) => end === 'filled' && received > 0n)
      .sort((a, b) => Number(a.sent - b.sent || b.received - a.received) || a.path.length - b.path.length)
      .slice(0, PATHS_PER_ASSET)
      .map(({ path, sent, received }) => ({
        ...assetFields(from, 'source_'),
        source_amount: decimal(sent),
        ...assetFields(to, 'destination_'),
        destination_amount: decimal(received),
        path: path.map((asset) => assetFields(asset)),
      }));
  });
  return { _embedded: { records } };
}
