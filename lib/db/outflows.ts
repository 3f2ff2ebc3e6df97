import { type SQL, sql } from 'drizzle-orm';
import { intents } from './schema/intents.ts';

/** Written out, as a partial index is matched against the query's text and not its parameters. */
export const CONFIRMED: SQL = sql`${intents.status} = 'confirmed'`;
