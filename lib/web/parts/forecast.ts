import { isUncertain } from '../../core/forecast.ts';
import type { Failure } from '../../core/status.ts';
import type { Content } from '../html.ts';
import { notice } from './blocks.ts';

/** For a page that asks the ledger each time that it is drawn. */
export const LEDGER_PACE_SECONDS = 5;

export const forecastNotice = (wouldFail: Failure | null): Content =>
  wouldFail &&
  (isUncertain(wouldFail)
    ? notice('warn', 'This could not be checked', wouldFail.message)
    : notice('bad', 'This would fail now', wouldFail.message));
