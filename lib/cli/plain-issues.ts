import type * as z from 'zod';
import { causesOf } from '../core/refusal.ts';

// A schema's complaints, for someone who wrote a file by hand.

const TYPES: Readonly<Record<string, string>> = {
  array: 'a list, such as [a, b]',
  object: 'a set of fields, such as { name: value }',
  record: 'a set of fields, such as { name: value }',
  string: 'text',
  boolean: 'true or false',
  number: 'a whole number',
  int: 'a whole number',
};
const UNITS: Readonly<Record<string, string>> = { array: ' items', string: ' characters' };

const OR = new Intl.ListFormat('en-GB', { type: 'disjunction' });
const oneOf = (values: readonly unknown[]): string =>
  `must be ${OR.format(values.map((value) => JSON.stringify(value)))}`;

/** A schema's own message comes before these. */
export const plainMessage: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'invalid_type':
      return issue.input === undefined ? 'is missing' : `must be ${TYPES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return oneOf(issue.values);
    case 'invalid_union':
      if (issue.input === undefined) return 'is missing';
      return Array.isArray(issue.options) ? oneOf(issue.options) : 'must be text or a set of fields';
    case 'invalid_key':
      return issue.issues[0]?.message;
    case 'too_big':
      return `must be at most ${issue.maximum}${UNITS[issue.origin] ?? ''}`;
    case 'too_small':
      return issue.origin === 'string' ? 'must not be empty' : `must be at least ${issue.minimum}`;
    default:
      return undefined;
  }
};

/** Within braces, YAML reads 1,000 as a 1 and a field named 000. */
const unknownField = (name: string): string =>
  /^\d/.test(name) ? 'is not a field. Write an amount without commas' : 'is not a field. Check its spelling';

export const plainIssues = (error: z.ZodError): { path: PropertyKey[]; message: string }[] =>
  error.issues
    .flatMap(causesOf)
    .flatMap((issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => ({ path: [...issue.path, key], message: unknownField(key) }))
        : issue,
    );
