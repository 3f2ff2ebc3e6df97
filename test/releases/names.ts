import { createProgram } from '../../lib/cli/program.ts';
import { Session } from '../../lib/cli/session.ts';
import * as client from '../../lib/client/index.ts';
import { PAGES, read } from '../support/manual.ts';

function commandNames(command, parents) {
  return [command.name(), ...command.aliases()].flatMap((name) => {
    const path = [...parents, name];
    const flags = command.options.flatMap(({ short, long }) => [short, long]).filter(Boolean);
    return [
      path.join(' '),
      ...flags.map((flag) => [...path, flag].join(' ')),
      ...command.commands.flatMap((child) => commandNames(child, path)),
    ];
  });
}

const methodNames = (value, path) =>
  typeof value === 'function'
    ? [path]
    : Object.entries(value).flatMap(([name, member]) => methodNames(member, `${path}.${name}`));

/** What scripts type: the command's names and flags, and the client's exports and methods. */
export const publicNames = () =>
  [
    ...commandNames(createProgram(new Session(process)), []),
    ...Object.keys(client).map((name) => `purser/client ${name}`),
    ...methodNames(client.createClient({ url: 'http://127.0.0.1' }), 'client'),
  ].toSorted();

/** The manual gives the client by its parts, and leaves every command and flag to `--help`. */
function isShown(name, manual) {
  const has = (word) => new RegExp(`(?<![\\w-])${word}(?![\\w-])`).test(manual);
  const [, part, method] = name.split('.');
  if (part) return method ? manual.includes(`\`${part}\``) : has(part);
  return !name.startsWith('purser/client') || name.split(' ').every(has);
}

/** Those of them that `manual` shows, which are what a release promises. */
export const shownNames = (names = publicNames(), manual = PAGES.map(read).join('\n')) =>
  names.filter((name) => isShown(name, manual));
