import { Cron } from 'croner';
import { labelSchema } from './text.ts';

// Croner would also take seconds, a year, a date, and a "?" that stands for the time of parsing.
const FIVE_FIELDS = /^[\w*,/#-]+(?:\s+[\w*,/#-]+){4}$/;

/** The first time after `after`, or null if there is none. */
export const nextRun = (cron: string, timeZone: string, after: Date): Date | null =>
  new Cron(cron, { timezone: timeZone, mode: '5-part' }).nextRun(after);

function succeeds(attempt: () => unknown): boolean {
  try {
    return Boolean(attempt());
  } catch {
    return false;
  }
}

export const cronSchema = labelSchema(200)
  .refine(
    (cron) => FIVE_FIELDS.test(cron) && succeeds(() => nextRun(cron, 'UTC', new Date(0))),
    'must be five fields (minute, hour, day, month, weekday) for a time that exists, such as "0 9 1 * *"',
  )
  .describe('Minute, hour, day of the month, month, weekday');

export const timeZoneSchema = labelSchema(64).refine(
  (timeZone) => succeeds(() => new Intl.DateTimeFormat('en', { timeZone })),
  'must be an IANA time zone, such as "Europe/Berlin" or "UTC"',
);
