import { isUtf8 } from 'node:buffer';
import { Refusal } from '../core/refusal.ts';

const MAX_DEPTH = 32;

// In valid JSON: a string, with its colon if it is a name; a bracket; or a number with a fraction or an exponent.
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[[\]{}]|(?<![\d.])\d+[.eE]/g;

/**
 * `JSON.parse` rounds 1.00000000000000001 to 1 and lets the last of two equal names win, both in silence,
 * so these are refused by how they are written. So is nesting that would overflow whatever walks it next.
 */
function assertPlain(text: string, code: string): void {
  const open: Set<string>[] = [];
  let field = '';
  const refuse = (problem: string): never => {
    throw new Refusal(400, code, `${/^\w{1,32}$/.test(field) ? field : 'body'}: ${problem}`);
  };
  for (const [token, quoted, colon] of text.matchAll(TOKEN)) {
    if (quoted && colon) {
      field = JSON.parse(quoted) as string;
      if (open.at(-1)?.has(field)) refuse('is given twice.');
      open.at(-1)?.add(field);
    } else if (token === '[' || token === '{') {
      if (open.push(new Set()) > MAX_DEPTH) refuse(`is nested more than ${MAX_DEPTH} levels deep.`);
    } else if (token === ']' || token === '}') open.pop();
    else if (!quoted) refuse('a JSON number must be whole. Write an amount as a string, such as "12.5".');
  }
}

function parse(text: string, code: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // Only the position is passed on: the parser's message quotes the body, which may hold a secret.
    const position = / at position (\d+)(?: \(.*\))?$/.exec(String(error))?.[1];
    const where = position && ` See line ${text.slice(0, Number(position)).split('\n').length}.`;
    throw new Refusal(400, code, `body: must be JSON, with no comment or trailing comma.${where ?? ''}`);
  }
}

/** Undefined for an empty body. */
export function parseJsonBody(bytes: ArrayBuffer, code: string, ownKeys: readonly string[]): unknown {
  if (!isUtf8(bytes))
    throw new Refusal(400, code, 'body: must be JSON in UTF-8, and this is another encoding.');
  const text = new TextDecoder().decode(bytes);
  if (text.trim() === '') return undefined;
  const body = parse(text, code);
  assertPlain(text, code);
  // Keys from the settings have no shape of their own by which the search for secrets would know them.
  const unescaped = ownKeys.length > 0 ? JSON.stringify(body) : '';
  if (ownKeys.some((key) => unescaped.includes(key)))
    throw new Refusal(400, code, 'body: holds an API key. Remove it.');
  return body;
}
