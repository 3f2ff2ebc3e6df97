import type { AssetStatement, PeriodInput, Statement } from '../wire/statements.ts';
import type { Page } from './paging.ts';
import { at, get, type Send } from './transport.ts';

const LARGEST_PAGE = 5000;

export async function* statementParts(
  send: Send,
  { agentId, ...period }: PeriodInput & { agentId?: string | undefined } = {},
): AsyncGenerator<Statement> {
  const path = agentId === undefined ? '/v1/statement' : at`/v1/agents/${agentId}/statement`;
  let cursor: string | null = null;
  do {
    const query: object = { ...period, limit: LARGEST_PAGE, cursor };
    const { nextCursor, ...page } = await get<Omit<Page<unknown>, 'data'>>(send, path, query);
    yield* agentId === undefined ? (page as Page<Statement>).data : [page as Statement];
    cursor = nextCursor;
  } while (cursor !== null);
}

/** Totals have seven places, and are never below zero. */
function add(a: string, b: string): string {
  const digits = String(BigInt(a.replace('.', '')) + BigInt(b.replace('.', ''))).padStart(8, '0');
  return `${digits.slice(0, -7)}.${digits.slice(-7)}`;
}

/** The agent's own account first, and XLM first in each. */
const rankOf = ({ heldBy, asset }: AssetStatement): string =>
  `${heldBy === 'contract' ? 1 : 0}${asset === 'XLM' ? '' : asset}`;

function extend(whole: Statement, { to, data }: Statement): void {
  whole.to = to;
  for (const part of data) {
    const earlier = whole.data.find((each) => rankOf(each) === rankOf(part));
    if (!earlier) {
      whole.data.push(part);
      continue;
    }
    earlier.closing = part.closing;
    for (const total of ['in', 'out', 'fees'] as const)
      earlier.totals[total] = add(earlier.totals[total], part.totals[total]);
    for (const line of part.lines) earlier.lines.push(line);
  }
  whole.data.sort((a, b) => (rankOf(a) < rankOf(b) ? -1 : 1));
}

/** One for each agent, as a single reply would give it. */
export async function joinParts(parts: AsyncIterable<Statement>): Promise<Statement[]> {
  const statements: Statement[] = [];
  for await (const part of parts) {
    const last = statements.at(-1);
    if (last?.agentId === part.agentId) extend(last, part);
    else statements.push(part);
  }
  return statements;
}
