/**
 * Throws for a message that may be a newer release's, so that it stays on its queue. Anything else that is
 * wrong with it is for its reader to refuse.
 */
export function leaveIfNewer(message: unknown, kinds?: readonly string[]): void {
  const { v, kind } = Object(message) as { v?: unknown; kind?: unknown };
  const unknownKind = kinds !== undefined && typeof kind === 'string' && !kinds.includes(kind);
  if (typeof v === 'number' && (v !== 1 || unknownKind))
    throw new Error('The message is of a version or a kind that this release cannot read.');
}
