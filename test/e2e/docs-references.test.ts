import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { createProgram } from '../../lib/cli/program.ts';
import { Session } from '../../lib/cli/session.ts';
import { namesOf } from '../../lib/hosts/settings/names.ts';
import {
  blocksOf,
  filesIn,
  PAGES,
  proseOf,
  read,
  ROOT,
  rowsIn,
  sectionOf,
  spansIn,
} from '../support/manual.ts';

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

test('each test that the security page names exists', () => {
  const named = rowsIn(sectionOf('docs/security.md', 'Threats')).flatMap((cells) => spansIn(cells.at(-1)));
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
function resolve(usage, from = program) {
  let command = from;
  const flags = [...flagsOf(program), ...flagsOf(from)];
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
  expectAll(usages, 100, ({ found }) => resolve(found));
});

test('the table of commands has them all, and no other', () => {
  const listed = rowsIn(sectionOf('docs/cli.md', 'Commands')).flatMap(([cell]) => {
    let group = program;
    return spansIn(cell).map((usage) => {
      const command = resolve(usage, group) ?? resolve(usage) ?? (flagsIn(usage)[0] === usage && program);
      group = command?.parent ?? program;
      return { usage, command };
    });
  });
  expectAll(listed, 60, ({ command }) => command);
  const covered = listed.flatMap(({ command }) => (command === program ? [] : withAllBelow(command)));
  const leaves = withAllBelow(program).filter(({ commands }) => commands.length === 0);
  const nameOf = (command) => `${command.parent.name()} ${command.name()}`;

  expect(leaves.filter((command) => !covered.includes(command)).map(nameOf)).toEqual([]);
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
  expectAll(flags, 40, ({ found }) => known.includes(found));
});

const manual = PAGES.map(read).join('\n');

test('each variable that the code reads is documented', () => {
  expectAll(namesOf('server', 'command'), 60, (name) => new RegExp(`\\b${name}\\b`).test(manual));
});

test('each setting of a deployment is on its page', () => {
  const documented = spansIn(proseOf('docs/deployment.md'));
  expectAll(captures(read('infra/props.ts'), /^ {4}(\w+): /gm), 30, (key) => documented.includes(key));
});
