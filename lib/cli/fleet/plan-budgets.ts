import { MAX_BUDGET_DEPTH } from '../../wire/budgets.ts';
import { changedLines } from '../policy-diff.ts';
import { notAmong } from './file.ts';
import { allOf, type Part, type Planning } from './plan.ts';

interface Terms {
  limits: object;
  parent?: string | null | undefined;
}

const termsOf = ({ limits, parent }: Terms): object => ({ limits, parent: parent ?? undefined });

/** Parents come first. */
export async function planBudgets({ client, fleet }: Planning): Promise<Part> {
  const { source } = fleet;
  const wanted = new Map(Object.entries(fleet.budgets));
  const existing = new Map((await allOf(client.budgets.list())).map((budget) => [budget.name, budget]));
  const all = new Map<string, Terms>([...existing, ...wanted]);
  for (const { name, at } of fleet.budgetUses)
    if (!all.has(name)) throw source.mistake(at, notAmong('budgets', name, [...all.keys()]));

  function depthOf(name: string): number {
    let depth = 1;
    for (let above = all.get(name)?.parent; above; above = all.get(above)?.parent) {
      if (above !== name && ++depth <= MAX_BUDGET_DEPTH) continue;
      const fault =
        above === name ? 'leads back to this budget' : `nests budgets over ${MAX_BUDGET_DEPTH} deep`;
      throw source.mistake(['budgets', name, 'parent'], fault);
    }
    return depth;
  }

  const part: Part = {
    changes: [],
    waiting: [],
    unlisted: [...existing.keys()]
      .filter((name) => !wanted.has(name))
      .map((name) => ({ kind: 'budget', name })),
  };
  const inOrder = [...wanted].map(([name, terms]) => ({ name, terms, depth: depthOf(name) }));
  for (const { name, terms } of inOrder.toSorted((a, b) => a.depth - b.depth)) {
    const now = existing.get(name);
    const { pending } = now ?? {};
    if (pending && changedLines(termsOf(pending), termsOf(terms)).length === 0) {
      part.waiting.push({ kind: 'budget', name, effectiveAt: pending.effectiveAt });
      continue;
    }
    const lines = changedLines(now ? termsOf(now) : {}, termsOf(terms));
    if (pending) lines.push('cancels the change that waits');
    if (now && lines.length === 0) continue;
    part.changes.push({
      kind: 'budget',
      name,
      action: now ? 'change' : 'create',
      lines,
      at: ['budgets', name],
      make: async () => ({ effectiveAt: (await client.budgets.put(name, terms)).pending?.effectiveAt }),
    });
  }
  return part;
}
