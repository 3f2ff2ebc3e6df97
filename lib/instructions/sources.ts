import { splitAsset } from '../core/asset.ts';
import type { UntrustedValue } from '../core/status.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
import { formatAmount } from '../core/amount.ts';
import type { Sql } from '../db/database.ts';
import { instructionOf } from './store.ts';
import type { StoredIntent } from '../db/schema/intents.ts';

/** Outside text that a model took a value from. */
export interface Source {
  name: string;
  excerpt: string | undefined;
}

const EXCERPT_LENGTH = 360;
const LEAD_IN = 120;

/** How the field's value may have been written. */
function spellings(intent: AgentIntent, field: string): (string | undefined)[] {
  const { legs, assets, memo } = planOf(intent);
  if (field === 'asset' || legs.length === 0) return assets.map((asset) => splitAsset(asset).code);
  if (field === 'amount') return legs.map(({ maxOut }) => formatAmount(maxOut).replace(/\.?0+$/, ''));
  return field === 'memo' ? [memo?.value] : legs.flatMap(({ to, payee }) => [to, payee]);
}

/** Around the first value that it holds. On one line, so that it cannot push the decision off the screen. */
function excerptOf(whole: string, values: (string | undefined)[]): string {
  const text = whole.replace(/\s+/g, ' ').trim();
  const folded = text.toLowerCase();
  const at = values
    .map((value) => (value ? folded.indexOf(value.toLowerCase()) : -1))
    .find((index) => index >= 0);
  const start = Math.max(0, Math.min((at ?? 0) - LEAD_IN, text.length - EXCERPT_LENGTH));
  const end = start + EXCERPT_LENGTH;
  return `${start > 0 ? '…' : ''}${text.slice(start, end)}${end < text.length ? '…' : ''}`;
}

export async function readSources(db: Sql, stored: StoredIntent): Promise<Source[]> {
  const values = stored.untrustedValues ?? [];
  if (values.length === 0) return [];
  const context = (await instructionOf(db, stored))?.request.context ?? [];
  const isFirstOfItem = (value: UntrustedValue): boolean =>
    values.find(({ item }) => item === value.item) === value;
  return values.filter(isFirstOfItem).flatMap(({ source, item }) => {
    if (source === null || item === null) return [];
    const text = context[item]?.text;
    const taken = values
      .filter((value) => value.item === item)
      .flatMap(({ field }) => spellings(stored.intent, field));
    return { name: source, excerpt: text && excerptOf(text, taken) };
  });
}
