import { FORBIDDEN_SUBSTRING_PATTERNS, MAX_LENGTH } from '../../core/patterns.ts';
import { holdsSecretOr, REDACTED, redactSecretsAnd } from '../../core/secrets.ts';
import { cutAt, filterText } from './filter.ts';

const redact = (text: string): string => redactSecretsAnd(text, FORBIDDEN_SUBSTRING_PATTERNS);

/** Also finds a pattern that hidden characters or control tokens break up. */
export const holdsForbidden = (text: string): boolean =>
  holdsSecretOr(filterText(text).text, FORBIDDEN_SUBSTRING_PATTERNS);

/** Model text as it may be stored or shown: no control token, no secret, no credential. */
export function cleanOutput(raw: string, maxLength: number = MAX_LENGTH.modelMessage): string {
  // Cutting first could leave most of a key behind, no longer shaped like one.
  const clean = redact(filterText(raw).text);
  if (clean.length <= maxLength) return clean;
  // A cut can make a pattern too, so there is room for one more redaction.
  const short = redact(cutAt(clean, maxLength - REDACTED.length));
  return short.length <= maxLength ? short : REDACTED;
}
