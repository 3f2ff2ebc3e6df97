import { parseAmount } from '../../core/amount.ts';
import type { ContextItem } from '../messages.ts';
import { amountOf, fold, splitWords } from './words.ts';

export interface Origin {
  /** The item's own `source`, which is outside text. Both are null if no item holds the value. */
  source: string | null;
  /** Counted from 0. */
  item: number | null;
}

export interface Sources {
  ofAmount(amount: string): Origin;
  /** Tries each spelling in turn. */
  ofText(...spellings: (string | undefined)[]): Origin;
}

const NUMBER = /\d+(?:[.,]\d+)*/g;

/** Finds where a value came from, to show the approver. It decides nothing, so it may be lenient. */
export function indexSources(context: readonly ContextItem[]): Sources {
  const texts = context.map(({ text }) => fold(text));
  const words = texts.map(splitWords);
  const numbers = texts.map((text) => splitWords(text.match(NUMBER)?.join(' ') ?? ''));
  const origin = (candidates: number[]): Origin => {
    const item = candidates.find((index) => index !== -1);
    return item === undefined
      ? { source: null, item: null }
      : { source: context[item]?.source ?? null, item };
  };
  const amounts = [words, numbers].map((items) => items.map((item) => new Set(item.map(amountOf))));
  return {
    ofAmount: (amount) =>
      origin(amounts.map((items) => items.findIndex((item) => item.has(parseAmount(amount))))),
    ofText(...spellings) {
      const keys = spellings.flatMap((spelling) => (spelling ? fold(spelling) : []));
      return origin([
        ...keys.map((key) => words.findIndex((item) => item.some((word) => word.key === key))),
        ...keys.map((key) => texts.findIndex((text) => text.includes(key))),
      ]);
    },
  };
}
