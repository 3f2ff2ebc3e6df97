import { InvalidArgumentError, Option } from 'commander';
import type * as z from 'zod';
import { MEMO_TYPES } from '../core/memo.ts';
import { describeIssues } from '../core/refusal.ts';
import { CommandError, EXIT } from './exit.ts';

export const wholeNumber =
  (min: number, max: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };

export interface AgentOption {
  agent?: string;
}
export const agentOption = (): Option =>
  new Option('-a, --agent <agent>', 'its name or id; not needed when the key has only one');

export interface LimitOption {
  limit: number;
}
export const limitOption = (): Option =>
  new Option('--limit <n>', 'the most to list').argParser(wholeNumber(1, 100_000)).default(50);

export interface YesOption {
  yes?: boolean;
}
export const yesOption = (): Option => new Option('-y, --yes', 'do not ask first');

export interface WaitOption {
  wait: number;
}
export const waitOption = (seconds: number): Option =>
  new Option('--wait <seconds>', 'how long to wait for the outcome')
    .argParser(wholeNumber(0, 30 * 86_400))
    .default(seconds);

export const accountOption = (): Option =>
  new Option('--account <n>', 'which of the device’s accounts')
    .argParser(wholeNumber(0, 2 ** 31 - 1))
    .default(0);

export const memoTypeOption = (): Option =>
  new Option('--memo-type <type>', 'the memo’s type').choices(MEMO_TYPES).default('text');

/** `name` is the argument's, for the message. */
export function checked<Value>(name: string, schema: z.ZodType<Value>, given: unknown): Value {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  throw new CommandError(describeIssues(parsed.error).replace(/^body/, name), EXIT.usage);
}
