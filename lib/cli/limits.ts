import type { Command } from 'commander';
import type { Limit, SharedBudgetInput } from '../client/index.ts';
import { splitAsset } from '../core/asset.ts';
import { ADJECTIVES, fieldOf, type Window, WINDOWS } from '../policy/windows.ts';
import { CommandError, EXIT } from './exit.ts';
import { table } from './text.ts';

export type LimitOptions = { asset?: string } & Partial<Record<(typeof ADJECTIVES)[Window], string>>;

const SPANS: Record<Window, string> = {
  hour: 'in any 60 minutes',
  day: 'in a UTC day',
  week: 'in an ISO week',
  month: 'in a UTC month',
  total: 'in all',
};

export function withLimits(command: Command): Command {
  for (const window of WINDOWS)
    command.option(`--${ADJECTIVES[window]} <amount>`, `the most ${SPANS[window]}`);
  return command.option('--asset <asset>', 'the asset that they limit (default: its only one)');
}

/** Empty if no limit was given. */
export const windowsOf = (options: LimitOptions): SharedBudgetInput['limits'][string] =>
  Object.fromEntries(
    WINDOWS.flatMap((window) => {
      const amount = options[ADJECTIVES[window]];
      return amount === undefined ? [] : [[fieldOf(window), amount]];
    }),
  );

export const noLimitGiven = (): CommandError =>
  new CommandError('Give a limit, such as --daily 100 or --total 5.', EXIT.usage);

/** Never XLM by default: a limit on the wrong asset would limit nothing. */
export function limitedAsset({ asset }: LimitOptions, known: readonly string[]): string {
  const [only, another] = asset === undefined ? known : [asset];
  if (only !== undefined && another === undefined) return only;
  throw new CommandError('Say which asset to limit, such as --asset USDC or --asset XLM.', EXIT.usage);
}

export const limitLines = (limits: readonly Limit[]): string[] =>
  table(limits, {
    of: ({ scope, name }) => (name === undefined ? scope : `${scope} ${name}`),
    window: (row) => row.window,
    limit: (row) => row.limit,
    spent: (row) => row.spent,
    held: (row) => row.held,
    remaining: (row) => row.remaining,
    resets: (row) => row.resetsAt,
    asset: (row) => row.asset,
  });

export const whatIsLeft = ({ usage }: { usage: Limit[] }): string =>
  usage
    .map((row) => `${row.remaining} of ${row.limit} ${splitAsset(row.asset).code} ${ADJECTIVES[row.window]}`)
    .join(', ');
