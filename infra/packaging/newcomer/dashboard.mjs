import assert from 'node:assert/strict';

const EXPECTED = {
  '/budgets': /<title>Budgets/,
  '/batches': /<title>Batches/,
  '/agents/starter': /<title>Starter/,
  '/assets/purser.css': /--accent/,
  '/assets/purser.js': /x-purser/,
  '/assets/wallets.js': /Freighter/,
  '/openapi.json': /"openapi"/,
};

for (const [path, pattern] of Object.entries(EXPECTED)) {
  const response = await fetch(process.env.PURSER_URL + path);
  assert.equal(response.status, 200, path);
  assert.ok(pattern.test(await response.text()), `${path} lacks ${pattern}`);
}
