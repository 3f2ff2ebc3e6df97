import type { Command } from 'commander';
import { ApiError, type SharedBudget } from '../../client/index.ts';
import { onNetwork, parseAsset } from '../../core/asset.ts';
import {
  limitedAsset,
  limitLines,
  type LimitOptions,
  noLimitGiven,
  whatIsLeft,
  windowsOf,
  withLimits,
} from '../limits.ts';
import { type LimitOption, limitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { fields } from '../text.ts';

type SetOptions = LimitOptions & { parent?: string | false };

const NONE = 'none';

export function addBudgetCommands(program: Command, session: Session): void {
  const budgets = program.command('budgets').description('set the budgets that several agents share');
  function show(budget: SharedBudget): void {
    const { name, parent, pending, usage } = budget;
    const waits =
      pending && `${pending.id} loosens ${pending.loosens.join(' and ')} from ${pending.effectiveAt}`;
    session.show(budget, [
      ...fields({ Budget: name, Parent: parent, Waiting: waits }),
      '',
      ...limitLines(usage),
    ]);
  }

  budgets
    .command('list')
    .description('newest first')
    .addOption(limitOption())
    .action(({ limit }: LimitOption) =>
      session.showList(session.client.budgets.list(), limit, {
        name: (row) => row.name,
        parent: (row) => row.parent,
        left: whatIsLeft,
      }),
    );

  withLimits(budgets.command('set <name>'))
    .description(`make one, or change what is given and keep the rest; "${NONE}" removes a limit`)
    .option('--parent <name>', 'a budget that it draws on too')
    .option('--no-parent', 'leave its parent')
    .action(async (name: string, options: SetOptions) => {
      const given = windowsOf(options);
      if (Object.keys(given).length === 0 && options.parent === undefined) throw noLimitGiven();
      const old = await session.client.budgets.get(name).catch((error: unknown) => {
        if (error instanceof ApiError && error.status === 404) return null;
        throw error;
      });
      let limits = old?.limits ?? {};
      if (Object.keys(given).length > 0) {
        const named = limitedAsset(options, Object.keys(limits));
        const asset = onNetwork(await session.network(), () => parseAsset(named)) ?? named;
        const { [asset]: before, ...others } = limits;
        const kept = Object.entries({ ...before, ...given }).filter(([, amount]) => amount !== NONE);
        limits = kept.length > 0 ? { ...others, [asset]: Object.fromEntries(kept) } : others;
      }
      show(
        await session.client.budgets.put(name, { limits, parent: (options.parent ?? old?.parent) || null }),
      );
    });

  budgets
    .command('show <name>')
    .description('what is spent, held and left')
    .action(async (name: string) => show(await session.client.budgets.get(name)));

  budgets
    .command('delete <name>')
    .description('delete one that no policy or other budget names')
    .action(async (name: string) => {
      await session.client.budgets.delete(name);
      session.show({ name, deleted: true }, [`Deleted ${name}.`]);
    });
}
