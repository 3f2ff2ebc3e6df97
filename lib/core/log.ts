import { redactSecrets } from './secrets.ts';
import { currentRequestId } from './trace.ts';

export type LogFields = Record<string, string | number | boolean | null | undefined>;

/** One JSON object a line. Callers pass ids and codes, never a user's text: other models read logs. */
export interface Logger {
  info(event: string, fields?: LogFields): void;
  warn(event: string, fields?: LogFields): void;
  error(event: string, fields?: LogFields): void;
}

export function createLogger(write: (line: string) => void = (line) => console.log(line)): Logger {
  const at =
    (level: string) =>
    (event: string, fields: LogFields = {}): void => {
      const line: LogFields = { time: new Date().toISOString(), level, event, requestId: currentRequestId() };
      for (const [name, value] of Object.entries(fields))
        line[name] = typeof value === 'string' ? redactSecrets(value) : value;
      write(JSON.stringify(line));
    };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}

/** A failed query's own message lists its parameters, so only the innermost cause is told. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return 'unknown error';
  return error.cause instanceof Error
    ? describeError(error.cause)
    : redactSecrets(`${error.name}: ${error.message}`);
}
