import { bigint, numeric, timestamp } from 'drizzle-orm/pg-core';

/** Wider than int64, so that a month of the largest limit cannot overflow. */
export const stroops = (): ReturnType<typeof numeric<'bigint'>> =>
  numeric({ precision: 30, scale: 0, mode: 'bigint' });

export const instant = (): ReturnType<typeof timestamp<'date'>> =>
  timestamp({ withTimezone: true, mode: 'date' });

export const whole = (): ReturnType<typeof bigint<'number'>> => bigint({ mode: 'number' });
