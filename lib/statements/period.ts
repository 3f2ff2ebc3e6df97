import { dayOf } from '../policy/windows.ts';
import { Refusal } from '../core/refusal.ts';
import type { PeriodInput } from '../wire/statements.ts';

/** Both ends are included. */
export interface Period {
  from: Date;
  to: Date;
}

export function periodOf(input: PeriodInput, now: Date): Period {
  const { to = dayOf(now), from = `${to.slice(0, 7)}-01` } = input;
  const period = { from: new Date(from), to: new Date(to.includes('T') ? to : `${to}T23:59:59Z`) };
  if (period.from > period.to) throw new Refusal(400, 'invalid_request', 'from: must not be after "to".');
  return period;
}
