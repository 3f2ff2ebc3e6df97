import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { recently } from '../../lib/web/recent.ts';

const asking = (services, ownerId, agentIds = null) => ({ services, caller: { ownerId, agentIds } });

test('a slow sum is shared only by those who see the same agents of one deployment', async () => {
  const services = {};
  const read = (visit, value) => recently(visit, 'sum', () => sleep(150, value));
  const all = (round) =>
    Promise.all([
      read(asking(services, 'acme'), `owner ${round}`),
      read(asking(services, 'acme'), `auditor ${round}`),
      read(asking(services, 'acme', ['a']), `approver ${round}`),
      read(asking(services, 'globex'), `stranger ${round}`),
      read(asking({}, 'acme'), `elsewhere ${round}`),
    ]);
  expect(await all(1)).toEqual(['owner 1', 'owner 1', 'approver 1', 'stranger 1', 'elsewhere 1']);
  expect(await all(2)).toEqual(['owner 1', 'owner 1', 'approver 1', 'stranger 1', 'elsewhere 2']);
});

test('a quick sum, and a failure, are not kept', async () => {
  const visit = asking({}, 'acme');
  const failing = recently(visit, 'sum', () => sleep(150).then(() => Promise.reject(new Error('down'))));
  await expect(failing).rejects.toThrow('down');
  for (const value of [1, 2]) expect(await recently(visit, 'sum', async () => value)).toBe(value);
});
