import type { Context } from 'hono';
import { cookie } from '../identity/sign-in/cookies.ts';
import type { SignIn } from '../identity/sign-in/index.ts';

// What a form did, told once by the page that follows. By name, and not in the address, so that no link can say it.

const RESULTS = {
  approved: 'Your approval is counted.',
  rejected: 'You rejected it.',
  cancelled: 'You cancelled the payment.',
  retried: 'You sent it back to the queue.',
  signed: 'Your signature was accepted.',
  paused: 'You paused the agent.',
  active: 'You resumed the agent.',
  deactivated: 'You deactivated the agent.',
  renamed: 'You renamed the agent.',
  added: 'You added the approver.',
  changed: 'You changed their agents.',
  removed: 'You removed the approver.',
  ended: 'You ended the session.',
  task_ended: 'You ended the task.',
  batch_cancelled: 'You cancelled the rows that were not yet signed.',
  batch_retried: 'This batch retries the failed rows.',
  stopped: 'You stopped all payments.',
  released: 'You released the kill switch.',
  held: 'You put payments on hold.',
  lifted: 'You lifted the hold.',
};
export type Result = keyof typeof RESULTS;

interface Asking {
  c: Context;
  signIn: SignIn;
  refreshing: boolean;
}

const NAME = 'purser_result';

export const leaveResult = ({ c, signIn }: Asking, result: Result): void =>
  cookie(NAME, signIn.parts.access).write(c, result, 30);

export function takeResult({ c, signIn, refreshing }: Asking): string | undefined {
  const jar = cookie(NAME, signIn.parts.access);
  const result = jar.read(c);
  if (refreshing || !result) return undefined;
  jar.clear(c);
  return new Map(Object.entries(RESULTS)).get(result);
}
