import {
  Composer,
  type CST,
  type Document,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type Node,
  Parser,
  type Scalar,
  visit,
  type YAMLMap,
} from 'yaml';
import { foldName } from '../core/text.ts';
import { CommandError } from './exit.ts';

// JSON is read as the YAML that it also is, so no float is ever made of an amount and no field is given twice.

export const MAX_FILE_BYTES = 2 * 1024 * 1024;
const MAX_DEPTH = 32;
const TOO_DEEP = 'This is nested too deep';
/** What an alias is taken to write out for each node, besides its text. */
const NODE_BYTES = 8;

/** The policy's only numbers. Every other is an amount, a memo or a name, and is kept as it was written. */
const COUNTS = new Set<unknown>(['required', 'expiresAfterSeconds', 'haltAfterFailures']);
/** The fields that take one of a few words. */
const CHOICES = new Set<unknown>([
  'allowedTypes',
  'unknownDestination',
  'type',
  'capabilities',
  'signer',
  'format',
  'events',
]);

/** What pasting leaves behind, for which the parser's own message names no cause. */
const PASTED: [RegExp, string][] = [
  [/^\s*```/, 'Remove the Markdown fence'],
  [/^\s*\/[/*]/, 'A comment begins with #'],
  [/\u00a0/, 'Replace the no-break space with a plain one'],
];

export const lineError = (path: string, line: number, message: string): CommandError =>
  new CommandError(`${path}, line ${line}: ${message}.`);

type Refuse = (offset: number | undefined, message: string) => never;

/** The parser is fed by hand, so that it stops before deep nesting overflows the stack. */
function* tokensOf(text: string, lines: LineCounter, refuse: Refuse): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_DEPTH) refuse(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

/** The library's own check for a name given twice takes quadratic time. */
function checkNames({ items, range }: YAMLMap, refuse: Refuse): void {
  const names = new Set<string>();
  for (const { key } of items) {
    if (!isScalar(key)) return refuse((isNode(key) ? key.range : range)?.[0], 'A field’s name must be text');
    const name = String(key.source);
    if (names.has(name)) refuse(key.range?.[0], 'This field is given twice. Remove one');
    // A schema would drop it in silence.
    if (name === '__proto__') refuse(key.range?.[0], 'This cannot be a name');
    names.add(name);
  }
}

/** In a fleet, a tag's name and a payee's are the user's own, and say nothing of their values. */
const isUsersOwn = ([section, , field, ...rest]: unknown[]): boolean =>
  section === 'agents' ? field === 'tags' && rest.length === 1 : section === 'payees' && field === undefined;

function readAsMeant(node: Scalar, fields: unknown[], refuse: Refuse): void {
  const field = isUsersOwn(fields) ? undefined : fields.at(-1);
  // YAML reads a forgotten value as null, which would turn the automatic pause off.
  if (node.value === null && node.source === '')
    refuse(node.range?.[0], 'A value is missing. Give one, or remove the line');
  if (isUsersOwn(fields) && typeof node.value === 'boolean') node.value = node.source;
  if (typeof node.value === 'number' && !COUNTS.has(field)) node.value = node.source;
  if (typeof node.value !== 'string') return;
  if (CHOICES.has(field)) node.value = foldName(node.value).trim();
  else if (COUNTS.has(field) && /^\d{1,15}$/.test(node.value)) node.value = Number(node.value);
}

/** Puts each alias's node in its place, within the file's size limit: the library searches the file for each. */
function prepare(document: Document, refuse: Refuse): void {
  const anchors = new Map<string, Node>();
  const seen = new Set<Node>();
  let [repeatedBytes, aliasAt] = [0, 0];
  visit(document, {
    Node(position, node, ancestors) {
      if (isAlias(node)) {
        aliasAt = node.range?.[0] ?? 0;
        return anchors.get(node.source) ?? refuse(aliasAt, 'This alias has no anchor above it');
      }
      // A level of fields is a map and a pair.
      if (ancestors.length > 2 * MAX_DEPTH) refuse(aliasAt, TOO_DEEP);
      if (seen.has(node)) {
        repeatedBytes += NODE_BYTES + (isScalar(node) ? (node.source?.length ?? 0) : 0);
        if (repeatedBytes > MAX_FILE_BYTES)
          refuse(aliasAt, 'With its aliases written out, the file is too large');
      } else {
        seen.add(node);
        if (node.anchor) anchors.set(node.anchor, node);
        if (isMap(node)) checkNames(node, refuse);
      }
      const fields =
        position === 'key'
          ? []
          : ancestors.filter(isPair).map(({ key }) => (isScalar(key) ? key.value : undefined));
      // The name `<<` is read as a symbol.
      const isMerged = typeof fields.at(-1) === 'symbol' && !(position === 'value' && isSeq(node));
      if (isMerged && !isMap(node)) refuse(node.range?.[0], 'Only a set of fields can follow <<');
      if (isScalar(node))
        readAsMeant(
          node,
          fields.filter((field) => typeof field !== 'symbol'),
          refuse,
        );
      return undefined;
    },
  });
}

/** Where the value at that path begins or, if it is missing, what should hold it. */
function offsetOf(node: unknown, [step, ...rest]: readonly PropertyKey[]): number | undefined {
  if (step === undefined) return undefined;
  const isNamed = ({ key }: { key: unknown }): boolean => isScalar(key) && key.source === step;
  const pair = isMap(node) ? node.items.find(isNamed) : undefined;
  const child = isSeq(node) ? node.items[Number(step)] : pair?.value;
  const start = pair?.key ?? child;
  return offsetOf(child, rest) ?? (isNode(start) ? start.range?.[0] : undefined);
}

export function parseYaml(
  path: string,
  text: string,
  noun: string,
): { value: unknown; lineOf: (steps: readonly PropertyKey[]) => number } {
  const lines = new LineCounter();
  const lineAt = (offset = 0): number => lines.linePos(offset).line;
  const refuse: Refuse = (offset, message) => {
    throw lineError(path, lineAt(offset), message);
  };
  const composer = new Composer({ merge: true, uniqueKeys: false });
  const [document, second] = composer.compose(tokensOf(text, lines, refuse), true, text.length);
  const [problem] = [...(document?.errors ?? []), ...(document?.warnings ?? [])];
  if (problem) {
    const source = text.split('\n')[lineAt(problem.pos[0]) - 1] ?? '';
    refuse(problem.pos[0], PASTED.find(([sign]) => sign.test(source))?.[1] ?? problem.message);
  }
  if (second) refuse(second.range[0], `A file holds one ${noun}`);
  if (!document?.contents) throw new CommandError(`${path}: is empty. For the default ${noun}, write {}.`);
  prepare(document, refuse);
  return { value: document.toJS(), lineOf: (steps) => lineAt(offsetOf(document.contents, steps)) };
}
