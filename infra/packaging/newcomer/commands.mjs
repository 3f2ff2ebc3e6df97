// Many commands load their code only when they run. This finds one that needs a package which was not installed.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';

const folder = new URL('node_modules/purser/dist/lib/cli/', import.meta.url);
const modules = readdirSync(folder, { recursive: true }).filter(
  (name) => name.endsWith('.js') && name !== 'main.js',
);
assert.ok(modules.length > 50);
for (const name of modules) await import(new URL(name, folder).href);
