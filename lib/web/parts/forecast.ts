import { isUncertain } from '../../core/forecast.ts';
import type { Failure } from '../../core/status.ts';
import type { Content } from '../html.ts';
import { notice } from './blocks.ts';

/** For a page that asks the ledger each time that it is drawn. */
export const LEDGER_PACE_SECONDS = 5;

/** A batch goes on without its bad rows, and waits for funds. */
export function forecastNotice(wouldFail: Failure | null, ofBatch = false): Content {
  if (!wouldFail) return null;
  if (isUncertain(wouldFail)) return notice('warn', 'This could not be checked', wouldFail.message);
  return notice(
    'bad',
    ofBatch ? 'Not all of this would be paid now' : 'This would fail now',
    wouldFail.message,
  );
}
