import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { DETAILS } from '../../lib/api/reference/index.ts';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { createProgram } from '../../lib/cli/program.ts';
import { Session } from '../../lib/cli/session.ts';
import { blocksOf, filesIn, PAGES, proseOf, ROOT, rowsIn, sectionOf, spansIn } from '../support/manual.ts';

const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, capture]) => capture);
const onEachPage = (find) => PAGES.flatMap((page) => find(page).map((found) => ({ page, found })));

/** At least `least` were found, so that a pattern which stops matching cannot pass. */
function expectAll(things, least, holds) {
  expect(things.length).toBeGreaterThanOrEqual(least);
  expect(things.filter((thing) => !holds(thing))).toEqual([]);
}

const anchorsOf = (page) =>
  captures(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const links = onEachPage((page) => captures(proseOf(page), /\]\((?!https?:)([^)]+)\)/g)).map(
  ({ page, found }) => {
    const [path, anchor] = found.split('#');
    return { page, target: path ? join(dirname(page), path) : page, anchor };
  },
);

test('each relative link leads to a file, and to a heading there', () => {
  expectAll(
    links,
    200,
    ({ target, anchor }) => existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor)),
  );
});

test('the README links to each page of the manual', () => {
  expectAll(filesIn('docs', '.md'), 20, (doc) =>
    links.some(({ page, target }) => page === 'README.md' && target === doc),
  );
});

test('each test that the table of threats names exists', () => {
  const named = rowsIn(sectionOf('test/README.md', 'Threats')).flatMap((cells) => spansIn(cells.at(-1)));
  const tests = filesIn('test', '.test.ts');
  expectAll(named, 20, (name) =>
    tests.some((path) => path === `test/${name}.test.ts` || dirname(path) === `test/${name}`),
  );
});

const program = createProgram(new Session(process));
const childOf = (command, name) => command.commands.find((child) => child.name() === name);
const withAllBelow = (command) => [command, ...command.commands.flatMap(withAllBelow)];
const flagsOf = (command) => ['--help', ...command.options.map(({ long }) => long)];
const flagsIn = (text) => captures(text, /(?:^|[ [])(--[a-z][\w-]*)/g);

/** The command that `usage` names, if that exists and takes its flags. */
function resolve(usage) {
  let command = program;
  const flags = flagsOf(program);
  for (const word of usage.split(' ')) {
    if (!/^[a-z]/.test(word) || command.commands.length === 0) break;
    const child = childOf(command, word);
    if (!child) return undefined;
    command = child;
    flags.push(...flagsOf(command));
  }
  return flagsIn(usage).every((flag) => flags.includes(flag)) ? command : undefined;
}

test('each purser command exists, and takes the flags that it is shown with', () => {
  const shellLines = (page) =>
    blocksOf(page).flatMap(({ language, text }) => (language === 'sh' ? text.split(/(?<!\\)\n/) : []));
  const usages = onEachPage((page) =>
    [...spansIn(proseOf(page)), ...shellLines(page)].flatMap((line) =>
      captures(line, /^(?:npx |npm run (?:-s )?)?purser (?:-- )?([^#]+)/g),
    ),
  );
  expectAll(usages, 80, ({ found }) => resolve(found));
});

const CDK_FLAGS = ['--no-rollback', '--import-existing-resources'];

test('each flag that stands alone is some command’s', () => {
  const known = [...withAllBelow(program).flatMap(flagsOf), ...CDK_FLAGS];
  const flags = onEachPage((page) =>
    // Those pages are about the project's own scripts.
    /^test|performance|CONTRIBUTING/.test(page)
      ? []
      : spansIn(proseOf(page)).flatMap((span) => (span.startsWith('--') ? flagsIn(span) : [])),
  );
  expectAll(flags, 10, ({ found }) => known.includes(found));
});

test('the details in the OpenAPI document are of routes that exist', () => {
  const routes = ROUTES.map(({ method, path }) => `${method} ${path}`);
  expectAll(Object.keys(DETAILS), 30, (route) => routes.includes(route));
});
