import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../infra/bundle.ts';

const importsOf = (file: string) =>
  [...readFileSync(file, 'utf8').matchAll(/(?:from |import\(\s*)'(\.[^']*\.ts)'/g)].map(([, path]) =>
    join(dirname(file), path),
  );

// The linter finds every other circle, but does not follow `import()`.
test('no file leads back to itself, even through an import that waits until it is needed', () => {
  const circles: string[] = [];
  const done = new Set<string>();
  function visit(file: string, path: string[]) {
    if (path.includes(file)) {
      circles.push([...path.slice(path.indexOf(file)), file].map((each) => relative(ROOT, each)).join(' → '));
    } else if (!done.has(file)) {
      for (const next of importsOf(file)) visit(next, [...path, file]);
      done.add(file);
    }
  }
  const lib = join(ROOT, 'lib');
  for (const name of readdirSync(lib, { recursive: true, encoding: 'utf8' }))
    if (name.endsWith('.ts')) visit(join(lib, name), []);
  expect(done.size).toBeGreaterThan(300);
  expect(circles).toEqual([]);
});
