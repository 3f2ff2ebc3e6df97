import { and, or, type SQL, sql } from 'drizzle-orm';
import { formatAmount, parseAmount } from '../core/amount.ts';
import { STORED_LEGS } from '../db/kinds.ts';
import { agents } from '../db/schema/agents.ts';
import { intents } from '../db/schema/intents.ts';
import { allKinds } from '../kinds/kinds.ts';

/** Any few characters are in some hash or address. */
const LEAST_OF_AN_ID = 6;

const WORDS = sql`lower(concat_ws(' ', ${agents.name}, ${intents.reference}, ${intents.intent}->>'payee',
  ${intents.intent}->>'reason', ${intents.intent}->'memo'->>'value', ${intents.intent}->>'resource'))`;

const inLeg = (condition: SQL | undefined): SQL =>
  sql`exists (select from jsonb_array_elements(${STORED_LEGS}) leg where ${condition})`;

const payeesNamed = (term: string): SQL => sql`array(
  select payee->>'address' from policies, jsonb_array_elements(policy->'allowedDestinations') payee
  where policies.agent_id = ${agents.id} and policies.version = ${agents.policyVersion}
    and strpos(lower(payee->>'name'), lower(${term})) > 0)`;

/** By its start, or by both ends as a page shortens it. */
function isId(id: SQL, term: string): SQL | undefined {
  const [start = '', end = ''] = term.toLowerCase().split(/…|\.{3}/);
  if (start.length + end.length < LEAST_OF_AN_ID) return undefined;
  return sql`(starts_with(lower(${id}), ${start}) and right(lower(${id}), ${end.length}) = ${end})`;
}

function hasTerm(term: string): SQL | undefined {
  const word = term.toLowerCase();
  const stroops = parseAmount(term.replace(/,(?=\d{3})/g, ''));
  const kinds = allKinds.filter(({ name }) => name.toLowerCase().split(' ').includes(word));
  const ids = [sql`${intents.id}`, sql`${intents.txHash}`, sql`${intents.intent}->>'contractId'`];
  return or(
    sql`strpos(${WORDS}, lower(${term})) > 0`,
    sql`${word} = any(string_to_array(${intents.status}, '_'))`,
    ...kinds.map(({ type }) => sql`${intents.intent}->>'type' = ${type}`),
    ...ids.map((id) => isId(id, term)),
    inLeg(
      or(
        stroops === null ? undefined : sql`leg->>'amount' = ${formatAmount(stroops)}`,
        sql`${word} in (lower(leg->>'asset'), lower(split_part(leg->>'asset', ':', 1)))`,
        isId(sql`leg->>'destination'`, term),
        isId(sql`split_part(leg->>'asset', ':', 2)`, term),
        sql`leg->>'destination' = any(${payeesNamed(term)})`,
      ),
    ),
  );
}

/** Each word must be found, in any order. A condition on `intents` and their `agents`. */
export const hasWords = (search: string): SQL | undefined =>
  and(...[...new Set(search.split(/[\s·]+/))].filter((term) => term !== '').map(hasTerm));
