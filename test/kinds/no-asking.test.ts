import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { INTENT_TYPES, SYSTEM_TYPES } from '../../lib/kinds/schema.ts';

const LIB = new URL('../../lib/', import.meta.url);
const KIND = `'(?:${[...INTENT_TYPES, ...SYSTEM_TYPES].join('|')})'`;

const WAYS_TO_ASK = [
  // An operation of Stellar's is a "payment" too.
  `(?<!body\\.|operation\\.)\\btype [!=]== ${KIND}`,
  `case ${KIND}:`,
  `includes\\(${KIND}\\)`,
  `(?:switch \\(|\\[|includes\\()[\\w.?]*intent\\??\\.type[)\\]]`,
  `'\\w+' in [\\w.]*intent\\b`,
  `->> ?'type'[^\`]*${KIND}`,
].map((source) => new RegExp(source));

/** These know nothing of intents, and use the same words for what is on the ledger. */
const NOT_READ = ['kinds/', 'sandbox/', 'stellar/'];

const OWN_FEATURES = {
  'policy/evaluate.ts': 'a policy lists the types that it allows',
  'custody/custody.ts': 'it closes accounts, and removes their trustlines',
  'registry/notes.ts': 'the registry’s own records are no news to anchor',
  'registry/upkeep/notes.ts': 'it makes upkeep',
  'model/proposals.ts': 'a model proposes only payments and trustlines',
  'model/provenance/provenance.ts': 'the same',
  'web/pages/pay.ts': 'the form makes only payments and trustlines',
  'web/pages/pay-form.ts': 'the same',
};

test('nothing asks for an intent’s kind, but that kind’s own feature', () => {
  const asking = readdirSync(LIB, { recursive: true })
    .filter((path) => path.endsWith('.ts') && !NOT_READ.some((folder) => path.startsWith(folder)))
    .filter((path) => {
      const source = readFileSync(new URL(path, LIB), 'utf8');
      return WAYS_TO_ASK.some((way) => way.test(source));
    });
  expect(asking.toSorted()).toEqual(Object.keys(OWN_FEATURES).toSorted());
});
