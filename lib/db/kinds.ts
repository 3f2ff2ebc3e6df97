import { type SQL, sql } from 'drizzle-orm';
import { allKinds, systemKinds } from '../kinds/kinds.ts';

// What queries of `intents` need of the table of kinds, so that none of them names a kind.

/** Written out, as a partial index is matched against the query's text and not its parameters. */
const ofKinds = (kinds: readonly { type: string }[]): SQL =>
  sql.raw(`intent ->> 'type' in (${kinds.map(({ type }) => `'${type}'`).join(', ')})`);

export const IS_SYSTEM_INTENT = ofKinds(systemKinds);

export const MADE_BY_PURSER = ofKinds(systemKinds.filter(({ madeBy }) => madeBy === 'purser'));

export const OUTLIVES_KEYS = ofKinds(systemKinds.filter(({ outlivesKeys }) => outlivesKeys));

export const BY_ENTRY = ofKinds(allKinds.filter(({ byEntry }) => byEntry));

const paths = allKinds.map(({ type, legsAt }) => `when '${type}' then '${legsAt}'::jsonpath`);

/** A JSON array of each leg's `{ destination, asset, amount, memo }`. Without legs, whichever of these it has. */
export const STORED_LEGS = sql.raw(
  `jsonb_path_query_array(intent, case intent ->> 'type' ${paths.join(' ')} end)`,
);

/** For a batch's row: `isPackable`. */
export const PACKABLE = sql`(not intent ?| array['memo', 'payWith', 'account']
  and not starts_with(intent ->> 'destination', 'C'))`;
