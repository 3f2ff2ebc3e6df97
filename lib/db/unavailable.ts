import { DrizzleQueryError } from 'drizzle-orm';

export class DatabaseUnavailableError extends Error {
  override readonly name = 'DatabaseUnavailableError';

  constructor(cause: unknown) {
    super('The database does not answer.', { cause });
  }
}

/** SQLSTATEs: a broken connection, a refused login, a missing or full server, a shutdown, and a failover's reader. */
const OUTAGE = /^(08|28|3D|53300|57P|25P03|25006)/;

/** Whether the connection failed, and not the statement. */
export function isDatabaseUnavailable(error: unknown): boolean {
  if (error instanceof DatabaseUnavailableError) return true;
  if (!(error instanceof DrizzleQueryError) || !(error.cause instanceof Error)) return false;
  const { severity, code = '', name } = error.cause as Error & { severity?: string; code?: string };
  if (severity !== undefined) return severity === 'FATAL' || OUTAGE.test(code);
  // The driver's and the socket's errors have no class of their own. A TypeError would be a fault of ours.
  return name === 'Error' || name === 'AggregateError';
}
