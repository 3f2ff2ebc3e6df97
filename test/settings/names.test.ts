import { expect, test } from 'vitest';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { SETTINGS } from '../../lib/hosts/settings/names.ts';
import { filesIn, read } from '../support/manual.ts';

const READS = [/\benv(?:\.|,\s*(?:readSecret,\s*)?')([A-Z][A-Z\d_]+)/g, /'(PURSER_[A-Z_]+)'/g];

test('the table has each variable that the code reads, once, and no other', () => {
  const sources = ['lib', 'functions']
    .flatMap((folder) => filesIn(folder, '.ts'))
    .filter((path) => !/settings\/(?:names|near-miss)\.ts$/.test(path))
    .map(read);
  const names = new Set(
    sources.flatMap((text) =>
      READS.flatMap((pattern) => [...text.matchAll(pattern)].map(([, name]) => name)),
    ),
  );
  // Some names are put together, and show only in a run.
  readLocalSettings(new Proxy({}, { get: (_, name) => void names.add(name) }));
  expect(Object.values(SETTINGS).flat().toSorted(), 'lib/hosts/settings/names.ts').toEqual(
    [...names].toSorted(),
  );
});
