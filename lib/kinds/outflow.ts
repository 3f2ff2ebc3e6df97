import { toStroops } from '../core/amount.ts';
import { everyCall, type TokenMove } from './calls.ts';
import { isSystemIntent } from './system.ts';
import type { Memo } from '../core/memo.ts';
import type { AgentIntent } from './schema.ts';

/** Money that an intent sends, destroys or lets another take. Every type of intent is judged by these. */
export interface Outflow {
  kind: TokenMove['kind'];
  asset: string;
  stroops: bigint;
  destination: string;
  memo?: Memo | undefined;
  payee?: string | undefined;
}

/** Closing has none that is known beforehand: it takes whatever is there. */
export function outflowsOf(intent: AgentIntent): Outflow[] {
  if (intent.type === 'contract_call') {
    return everyCall(intent.authorises).flatMap(({ moves }) =>
      moves ? { ...moves, stroops: BigInt(moves.amount.replace('.', '')) } : [],
    );
  }
  if (!('amount' in intent)) return [];
  const { asset, destination, amount } = intent;
  const { memo, payee } = intent.type === 'payment' ? intent : {};
  return [{ kind: 'transfer', asset, stroops: toStroops(amount), destination, memo, payee }];
}

export function totalsOf(outflows: readonly Outflow[]): Map<string, bigint> {
  const totals = new Map<string, bigint>();
  for (const { asset, stroops } of outflows) totals.set(asset, (totals.get(asset) ?? 0n) + stroops);
  return totals;
}

/** The stroops that an intent draws from the budget, by asset. Several transfers count as one payment. */
export const drawsOf = (intent: AgentIntent): Map<string, bigint> =>
  totalsOf(isSystemIntent(intent) ? [] : outflowsOf(intent));

export function assetsOf(intent: AgentIntent): string[] {
  if (intent.type === 'close') return intent.assets;
  return 'asset' in intent ? [intent.asset] : [...drawsOf(intent).keys()];
}
