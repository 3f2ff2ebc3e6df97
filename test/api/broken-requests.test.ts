import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';

let purser, agent;
beforeAll(async () => {
  purser = await startPurser();
  agent = await purser.agent();
});
afterAll(() => purser.stop());

async function open() {
  const socket = connect(Number(new URL(purser.url).port), '127.0.0.1');
  await once(socket, 'connect');
  let heard = '';
  socket.on('data', (chunk) => (heard += String(chunk))).on('error', () => {});
  const hears = async (pattern) => eventually(() => pattern.test(heard) && heard, String(pattern), 30_000);
  return { socket, hears };
}

const head = (path, framing, key = agent.api.key) =>
  `POST ${path} HTTP/1.1\r\nhost: ${new URL(purser.url).host}\r\nauthorization: Bearer ${key}\r\n${framing}\r\n\r\n`;

const logged = (from = 0) => purser.logs.slice(from).map((line) => JSON.parse(line));

test.each([
  ['a stated length', 'content-length: 100', '{"ty', 'end'],
  ['a stated length', 'content-length: 100', '{"ty', 'resetAndDestroy'],
  ['chunks', 'transfer-encoding: chunked', '4\r\n{"ty\r\n', 'end'],
  ['chunks', 'transfer-encoding: chunked', '4\r\n{"ty\r\n', 'resetAndDestroy'],
])('a body that a hang-up cuts off is a 400 in the log: %s, %#', async (_, framing, part, hangUp) => {
  const from = purser.logs.length;
  const { socket, hears } = await open();
  socket.write(head(`${agent.path}/intents`, `expect: 100-continue\r\n${framing}`) + part);
  await hears(/100 Continue/);
  socket[hangUp]();
  const line = await eventually(() => logged(from).find(({ event }) => event === 'request'));
  expect(line).toMatchObject({ route: '/v1/agents/:id/intents', status: 400 });
  expect(logged(from).filter(({ level }) => level === 'error')).toEqual([]);
});

describe.concurrent('a slow request', () => {
  const TIMED_OUT = /^HTTP\/1.1 408 .*"code":"request_timeout"/s;

  test('gets a 408 if its body stalls, and the log says so', async () => {
    const { socket, hears } = await open();
    socket.write(`${head(`${agent.path}/intents`, 'content-length: 100')}{"ty`);
    await hears(TIMED_OUT);
    expect(await eventually(() => logged().find(({ status }) => status === 408))).toMatchObject({
      level: 'info',
    });
  });

  test('gets a 408 if its headers stall', async () => {
    const { socket, hears } = await open();
    socket.write('GET /health HTTP/1.1\r\nhost: localh');
    expect(await hears(TIMED_OUT)).toContain('application/problem+json');
  });

  test('is served if its body keeps coming', async () => {
    const { socket, hears } = await open();
    const body = JSON.stringify({ type: 'payment', destination: 'alice', asset: 'XLM', amount: '1' });
    socket.write(head(`${agent.path}/intents/check`, `content-length: ${body.length}`));
    for (const part of body.match(/.{1,6}/g)) await sleep(1000).then(() => socket.write(part));
    expect(await hears(/\}$/)).toMatch(/^HTTP\/1.1 200 /);
  });

  test('does not include a long wait, or a connection at rest', async () => {
    const { socket, hears } = await open();
    const health = `GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n`;
    socket.write(health);
    await hears(/"ok"/);
    await purser.operator.put('/v1/hold', { engaged: true });
    expect(await agent.pay('1', {}, { prefer: 'wait=13' })).toMatchObject({
      status: 202,
      body: { status: 'queued' },
    });
    socket.write(health);
    expect(await hears(/"ok".*"ok"/s)).not.toContain('request_timeout');
  });
});
