import type { LogFields, Logger } from '../../core/log.ts';

export type Audit = (level: keyof Logger, event: string, fields?: LogFields) => boolean;

function succeeds(write: () => void): boolean {
  try {
    write();
    return true;
  } catch {
    return false;
  }
}

/** Says whether the line was written, and never throws: an outsider decides when it is called. */
export function createAudit(log: Logger): Audit {
  return (level, event, fields) => {
    if (succeeds(() => log[level](event, fields))) return true;
    const warning = { level: 'warn', event: 'audit_write_failed', lost: event };
    if (!succeeds(() => log.warn(warning.event, { lost: event }))) {
      succeeds(() => console.warn(JSON.stringify(warning)));
    }
    return false;
  };
}
