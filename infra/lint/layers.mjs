// The linter's own rules match an import as it is written, and "../agents/" may lead anywhere. This one resolves it.
import { dirname, relative, resolve, sep } from 'node:path';

const ROOT = resolve(import.meta.dirname, '../..');

const words = (text = '') => text.split(' ').filter(Boolean);
const fromRoot = (path) => relative(ROOT, path).replaceAll(sep, '/');

/** By folder, all that it may import. Rights only point onwards in `rows`, so they can make no circle. */
function rightsOf({ rows, also, only }) {
  const order = rows.flatMap(words);
  const rights = new Map();
  for (const [row, text] of rows.entries()) {
    for (const folder of words(text)) {
      const granted = words(only[folder] ?? also[folder]);
      const back = granted.find((other) => order.indexOf(other) <= order.indexOf(folder));
      if (back) throw new Error(`${folder} may import ${back} only if that comes after it in "rows".`);
      const below = folder in only ? [] : rows.slice(row + 1).flatMap(words);
      rights.set(folder, [folder, ...granted, ...below]);
    }
  }
  return rights;
}

const folderOf = (path) => /^(?:lib\/)?([^/]+)/.exec(path)[1];

const isTypeOnly = (node) => node.type === 'TSImportType' || (node.importKind ?? node.exportKind) === 'type';

function create(context) {
  const [options] = context.options;
  const rights = rightsOf(options);
  const file = fromRoot(context.filename);

  function check(node) {
    const written = node.source?.value;
    if (typeof written !== 'string') return;
    const ours = written.startsWith('.');
    const target = ours ? fromRoot(resolve(dirname(context.filename), written)) : written;
    const [from, to] = [folderOf(file), folderOf(target)];
    if (ours && from !== to && !rights.get(from)?.includes(to))
      context.report({ node, message: `${from} may not import ${to}: see .oxlintrc.json.` });
    for (const guard of options.guards) {
      const exempt = new RegExp(guard.for).test(file) || (guard.typesAreFree && isTypeOnly(node));
      if (!exempt && new RegExp(guard.keep).test(target)) context.report({ node, message: guard.because });
    }
  }

  return {
    ImportDeclaration: check,
    ImportExpression: check,
    ExportNamedDeclaration: check,
    ExportAllDeclaration: check,
    TSImportType: check,
  };
}

export default { meta: { name: 'purser' }, rules: { layers: { meta: { schema: false }, create } } };
