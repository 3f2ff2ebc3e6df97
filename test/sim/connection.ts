import { once } from 'node:events';
import { connect } from 'node:net';
import { types } from 'pg';
import utils from 'pg/lib/utils.js';

// Postgres's wire protocol, for a server and for PGlite alike. Unlike their own clients it prepares every
// statement once, sends several in one round trip, and hears a server say that a statement waits for a lock.

export interface Statement {
  text: string;
  values?: unknown[];
  rowMode?: 'array';
  types?: Pick<typeof types, 'getTypeParser'>;
}

export interface Result {
  rows: any[];
  rowCount: number;
}

interface Prepared {
  name: string;
  fields: { name: string; type: number }[];
  /** Whether the statement says in which order its rows come. */
  ordered: boolean;
}

/** The answer to one round trip, which is that of its last statement. */
export class Reply {
  outcome: Result | Error | undefined;
  #unseen = false;
  #wake: (() => void) | undefined;

  stir() {
    this.#unseen = true;
    this.#wake?.();
  }

  /** Until it has ended, or the server has sent a notice. */
  async stirred() {
    if (!this.#unseen && !this.outcome) await new Promise<void>((wake) => (this.#wake = wake));
    this.#unseen = false;
  }

  async result() {
    while (!this.outcome) await this.stirred();
    if (this.outcome instanceof Error) throw this.outcome;
    return this.outcome;
  }
}

const int32 = (value: number) =>
  String.fromCharCode(value >>> 24, (value >>> 16) & 255, (value >>> 8) & 255, value & 255);
const int16 = (value: number) => int32(value).slice(2);
/** Messages are built as strings of bytes. */
const utf8 = (text: string) =>
  Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString('latin1');
const message = (type: string, body: string) => type + int32(body.length + 4) + body;
const EXECUTE = message('E', `\0${int32(0)}`);
const SYNC = message('S', '');

function bind(name: string, values: unknown[]) {
  let body = `\0${name}\0${int16(0)}${int16(values.length)}`;
  for (const value of values) {
    const text = value === null || value === undefined ? null : utf8(utils.prepareValue(value));
    body += text === null ? int32(-1) : int32(text.length) + text;
  }
  return message('B', body + int16(0));
}

function isOrdered(text: string): boolean {
  const outer = text.replaceAll(/\([^()]*\)/g, '');
  return outer === text ? text.includes('order by') : isOrdered(outer);
}

function readFields(body: Buffer) {
  let at = 2;
  return Array.from({ length: body.readInt16BE(0) }, () => {
    const end = body.indexOf(0, at);
    const field = { name: body.toString('utf8', at, end), type: body.readInt32BE(end + 7) };
    at = end + 19;
    return field;
  });
}

function readRow(body: Buffer) {
  const row: (string | null)[] = [];
  for (let at = 2; at < body.length;) {
    const length = body.readInt32BE(at);
    at += 4;
    row.push(length < 0 ? null : body.toString('utf8', at, (at += length)));
  }
  return row;
}

function readError(body: Buffer) {
  const fields = new Map(
    body
      .toString()
      .split('\0')
      .map((field) => [field[0], field.slice(1)]),
  );
  const [severity, code, constraint] = ['V', 'C', 'n'].map((key) => fields.get(key));
  return Object.assign(new Error(fields.get('M')), { severity, code, constraint });
}

export class Connection {
  pid = 0;
  inTransaction = false;
  readonly #write: (bytes: Buffer) => void;
  readonly #prepared = new Map<string, Prepared>();
  #names = 0;
  #unread: Buffer = Buffer.alloc(0);
  #hear: (type: string, body: Buffer) => void = () => {};

  constructor(write: (bytes: Buffer) => void) {
    this.#write = write;
  }

  /** To a server that asks for no password. `host` may be the folder of its socket. */
  static async open(host: string, port: number, settings: Record<string, string>) {
    const socket = host.startsWith('/')
      ? connect(`${host}/.s.PGSQL.${port}`)
      : connect({ host, port, noDelay: true });
    await once(socket, 'connect');
    const connection = new Connection((bytes) => socket.write(bytes));
    socket.on('data', (bytes: Buffer) => connection.receive(bytes));
    socket.on('close', () => socket.emit('error', new Error('Postgres closed the connection.')));
    const startup = message('', `${int32(3 << 16)}${Object.entries(settings).flat().join('\0')}\0\0`);
    await connection.#exchange(startup, [], { text: '' }).result();
    return connection;
  }

  receive(bytes: Buffer) {
    let unread = this.#unread.length > 0 ? Buffer.concat([this.#unread, bytes]) : bytes;
    while (unread.length >= 5 && unread.length > unread.readInt32BE(1)) {
      const end = unread.readInt32BE(1) + 1;
      this.#hear(String.fromCharCode(unread[0] as number), unread.subarray(5, end));
      unread = unread.subarray(end);
    }
    this.#unread = unread;
  }

  /** One round trip at a time. Outside a transaction its statements commit together. */
  send(...statements: Statement[]) {
    const unprepared: [string, Prepared][] = [];
    let bytes = '';
    for (const { text, values = [] } of statements) {
      let prepared = this.#prepared.get(text);
      if (!prepared) {
        prepared = { name: `s${this.#names++}`, fields: [], ordered: isOrdered(text) };
        unprepared.push([text, prepared]);
        bytes +=
          message('P', `${prepared.name}\0${utf8(text)}\0${int16(0)}`) + message('D', `S${prepared.name}\0`);
      }
      bytes += bind(prepared.name, values) + EXECUTE;
    }
    return this.#exchange(bytes + SYNC, unprepared, statements.at(-1) as Statement);
  }

  query(text: string, ...values: unknown[]) {
    return this.send({ text, values }).result();
  }

  #exchange(bytes: string, unprepared: [string, Prepared][], last: Statement) {
    const reply = new Reply();
    let rows: (string | null)[][] = [];
    let tag = '';
    let error: Error | undefined;
    this.#hear = (type, body) => {
      if (type === '2') rows = [];
      else if (type === 'D') rows.push(readRow(body));
      else if (type === 'C') tag = body.toString();
      else if (type === 'N') reply.stir();
      else if (type === 'E') error = readError(body);
      else if (type === 'K') this.pid = body.readInt32BE(0);
      else if (type === 'T' || type === 'n') {
        const [text, prepared] = unprepared.shift() as [string, Prepared];
        this.#prepared.set(text, { ...prepared, fields: type === 'T' ? readFields(body) : [] });
      } else if (type === 'Z') {
        this.inTransaction = body.toString() !== 'I';
        reply.outcome = error ?? {
          rows: this.#parse(rows, last),
          rowCount: Number(/(\d+)\0$/.exec(tag)?.[1]),
        };
        reply.stir();
      }
    };
    this.#write(Buffer.from(bytes, 'latin1'));
    return reply;
  }

  #parse(rows: (string | null)[][], { text, rowMode, types: given = types }: Statement) {
    if (rows.length === 0) return rows;
    const { fields, ordered } = this.#prepared.get(text) as Prepared;
    // Otherwise their order would follow from where earlier seeds left room in the table.
    if (!ordered) rows.sort();
    const parsers = fields.map(({ type }) => given.getTypeParser(type, 'text'));
    return rows.map((row) => {
      const values = row.map((value, index) => (value === null ? null : parsers[index](value)));
      return rowMode ? values : Object.fromEntries(fields.map(({ name }, index) => [name, values[index]]));
    });
  }
}
