import { type SQL, sql } from 'drizzle-orm';
import { intents } from './schema/intents.ts';

/** `outflowsOf` in SQL: a JSON array of a call's token moves, or else of the intent itself. */
export const OUTFLOWS: SQL = sql`case when ${intents.intent}->>'type' = 'contract_call'
  then jsonb_path_query_array(${intents.intent}->'authorises', 'strict $.**.moves')
  else jsonb_build_array(${intents.intent}) end`;

/** Written out, as a partial index is matched against the query's text and not its parameters. */
export const CONFIRMED: SQL = sql`${intents.status} = 'confirmed'`;
