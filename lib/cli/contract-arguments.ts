import { type ContractValue, contractValueSchema } from '../kinds/contract-value.ts';
import { describeIssues } from '../core/refusal.ts';
import { CommandError, EXIT } from './exit.ts';

const BOOLEANS = new Map([
  ['true', true],
  ['false', false],
]);

function read(text: string): unknown {
  if (text.startsWith('{')) return JSON.parse(text);
  const [, type, value] = /^(\w+)(?::(.*))?$/s.exec(text) ?? [];
  if (value === undefined) return { type };
  return { type, value: type === 'bool' ? BOOLEANS.get(value) : value };
}

/** `i128:42`, `void`, or JSON for a vec or a map. No type is ever guessed. */
export function parseArgument(text: string, index: number): ContractValue {
  const wrong = (why: string): CommandError =>
    new CommandError(
      `Argument ${index + 1}: ${why}. Write TYPE:VALUE, such as i128:42 or address:G…, or a typed value in JSON.`,
      EXIT.usage,
    );
  let given: unknown;
  try {
    given = read(text);
  } catch {
    throw wrong('it is not valid JSON');
  }
  const parsed = contractValueSchema.safeParse(given);
  if (parsed.success) return parsed.data;
  throw wrong(
    parsed.error.issues[0]?.path[0] === 'type' ? 'it has no known type' : describeIssues(parsed.error),
  );
}
