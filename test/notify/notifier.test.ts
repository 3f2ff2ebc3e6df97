import { Duplex } from 'node:stream';
import { expect, test } from 'vitest';
import { createNotifier } from '../../lib/webhooks/notifier/notifier.ts';
import { createLogger } from '../../lib/core/log.ts';

// Nothing here opens a socket or asks a name server: the resolver and the connector are the test's.

const PUBLIC = ['93.184.215.14', '2606:2800:21f:cb07:6820:80da:af6b:8b2c'];
const PRIVATE = [
  '127.0.0.1',
  '0.0.0.0',
  '10.0.0.1',
  '172.16.0.1',
  '192.168.1.1',
  '169.254.1.1',
  '100.64.0.1',
  '224.0.0.1',
  '::1',
  '::',
  'fe80::1',
  'fd00::1',
  '::ffff:10.0.0.1',
  '::a00:1',
  '64:ff9b::a00:1',
  '2002:a00:1::',
];

async function attempt(url, answers, { reply = 'HTTP/1.1 204 No Content\r\n\r\n', number = 1 } = {}) {
  const seen = { lookups: 0, connections: [], written: '', logs: [] };
  const notify = createNotifier({
    allowPrivateTargets: false,
    log: createLogger((line) => seen.logs.push(line)),
    replies: { send: async ({ outcome }) => void (seen.outcome = outcome) },
    resolve: async () => answers[seen.lookups++],
    connect(options, done) {
      seen.connections.push(options);
      const socket = new Duplex({
        read() {},
        write(chunk, _, written) {
          seen.written += String(chunk);
          if (seen.written.endsWith('{}')) setImmediate(() => socket.push(reply));
          written();
        },
      });
      setImmediate(() => done(null, Object.assign(socket, { ref() {}, unref() {} })));
    },
  });
  await notify({ v: 1, deliveryId: 'msg_1', attempt: number, url, headers: {}, body: '{}' });
  return seen;
}

test('it connects to the address that it checked, though the name then points elsewhere', async () => {
  const seen = await attempt('https://hooks.invalid/T0/token?a=1', [[PUBLIC[0]], ['10.0.0.1']]);
  expect(seen).toMatchObject({ outcome: 204, lookups: 1 });
  expect(seen.connections).toMatchObject([
    { hostname: PUBLIC[0], host: 'hooks.invalid', protocol: 'https:' },
  ]);
  expect(seen.written).toMatch(/^POST \/T0\/token\?a=1 HTTP\/1.1\r\nhost: hooks.invalid\r\n/);
  expect(seen.logs.join()).not.toMatch(/hooks|token/);
});

test.each(PRIVATE)('%s is refused, as a host or among a name’s addresses', async (address) => {
  const refused = { outcome: 'refused', connections: [] };
  expect(await attempt('https://hooks.invalid/', [[PUBLIC[0], address]])).toMatchObject(refused);
  expect(await attempt(`https://${address.includes(':') ? `[${address}]` : address}/`, [])).toMatchObject(
    refused,
  );
});

test.each([
  'https://0x7f.1/',
  'https://2130706433/',
  'https://localhost./',
  'http://hooks.invalid/',
  'https://a:b@hooks.invalid/',
])('%s is refused', async (url) =>
  expect(await attempt(url, [PUBLIC])).toMatchObject({ outcome: 'refused', connections: [] }),
);

test('IPv4 is tried first, and a retry takes the next address', async () => {
  for (const number of [1, 2]) {
    const { connections } = await attempt('https://hooks.invalid/', [PUBLIC.toReversed()], { number });
    expect(connections[0].hostname).toBe(PUBLIC[number - 1]);
  }
});

test.each([
  ['HTTP/1.1 307 Moved\r\nlocation: /other\r\ncontent-length: 0\r\n\r\n', 'redirect'],
  ['HTTP/1.1 200 OK\r\ncontent-length: 999999999\r\n\r\nand never the rest', 200],
  ['HTTP/1.1 999 Odd\r\ncontent-length: 0\r\n\r\n', 'unreachable'],
  ['not HTTP\r\n\r\n', 'unreachable'],
])('the reply %j is %s, after one connection', async (reply, outcome) => {
  const seen = await attempt('https://hooks.invalid/', [PUBLIC], { reply });
  expect(seen.outcome).toBe(outcome);
  expect(seen.connections).toHaveLength(1);
});
