import { CONTROL_TOKEN } from '../../core/patterns.ts';

const WHOLE_TOKEN = new RegExp(`^(?:${CONTROL_TOKEN.source})$`, CONTROL_TOKEN.flags);

/**
 * Removes control tokens until none is left, in one pass. A token ends at its first closing bracket, so
 * each character is tested once: it then either goes, or stays behind a bracket that no token can span.
 *
 * `stripTokens('a<|im_<|im_end|>end|>b')` is `{ text: 'ab', tokens: 2 }`.
 */
export function stripTokens(text: string): { text: string; tokens: number } {
  let settled = '';
  // The text since each opening bracket that may yet begin a token, innermost last.
  const open: string[] = [];
  let tokens = 0;
  let from = 0;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '<' || character === '[') {
      if (open.length === 0) settled += text.slice(from, at);
      else open[open.length - 1] += text.slice(from, at);
      open.push('');
      from = at;
    } else if ((character === '>' || character === ']') && open.length > 0) {
      const candidate = open.pop() + text.slice(from, at + 1);
      if (WHOLE_TOKEN.test(candidate)) tokens++;
      else settled += open.length === 0 ? candidate : open.splice(0).join('') + candidate;
      from = at + 1;
    }
  }
  return { text: settled + open.join('') + text.slice(from), tokens };
}
