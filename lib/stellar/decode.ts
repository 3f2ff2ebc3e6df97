import { xdr } from '@stellar/stellar-sdk/base';

// The SDK refuses a whole value for one union arm that is newer than it, and anyone can put one in a ledger.

type Reader = Parameters<xdr.XdrType<unknown>['_read']>[0];
type Arm = { kind: 'void' } | { kind: 'field'; name: string; schema: Schema };
type Union = { kind: 'union'; switchKey: string; cases: { discriminant: number; arm: Arm }[] };
type Schema = xdr.XdrType<unknown> &
  (
    | Union
    | { kind: 'struct'; entries: [string, Schema][] }
    | { kind: 'array' | 'option'; element: Schema }
    | { kind: 'lazy'; getSchema(): Schema }
    | { kind: 'scalar' }
  );

/** CAP-84's `W…` address: an id, and then the contract. */
const MUXED_CONTRACT = 5;

/**
 * XDR has no lengths to skip by, so reading stops at the first thing that is unknown. From there on lists
 * end, options are absent and unions take their empty arm. What has no empty form is dropped, with whatever
 * holds it: no number or key is ever made up.
 */
class KnownPart extends xdr.BaseType<unknown> {
  readonly kind = 'known part';
  stoppedAt: string | null = null;
  readonly #schema: Schema;

  constructor(schema: xdr.XdrType<unknown>) {
    super(schema.name);
    this.#schema = schema as Schema;
  }

  _read(reader: Reader, path: string): unknown {
    const value = this.#value(this.#schema, reader, path);
    if (reader.remaining > 0) this.stoppedAt ??= path;
    reader.readBytes(reader.remaining, path);
    return value;
  }

  _write(): never {
    throw new TypeError('A part of a value cannot be encoded.');
  }

  #value(schema: Schema, reader: Reader, path: string): unknown {
    reader.enter(path);
    try {
      switch (schema.kind) {
        case 'lazy':
          return this.#value(schema.getSchema(), reader, path);
        case 'struct':
          return Object.fromEntries(
            schema.entries.map(([name, field]) => [name, this.#value(field, reader, `${path}.${name}`)]),
          );
        case 'option':
          return !this.stoppedAt && reader.readUint32(path)
            ? this.#value(schema.element, reader, path)
            : null;
        case 'array':
          return this.#list(schema.element, reader, path);
        case 'union':
          return this.#union(schema, reader, path);
        default:
          if (this.stoppedAt) throw new xdr.XdrError(`${path} follows something unknown`);
          return schema._read(reader, path);
      }
    } finally {
      reader.exit();
    }
  }

  #list(element: Schema, reader: Reader, path: string): unknown[] {
    const items: unknown[] = [];
    try {
      const length = this.stoppedAt ? 0 : reader.readUint32(path);
      while (items.length < length && !this.stoppedAt) items.push(this.#value(element, reader, path));
    } catch {
      this.stoppedAt ??= path;
    }
    return items;
  }

  #union({ name, switchKey, cases }: Schema & Union, reader: Reader, path: string): unknown {
    try {
      let discriminant = this.stoppedAt ? null : reader.readInt32(path);
      if (name === 'ScAddress' && discriminant === MUXED_CONTRACT) {
        reader.readBigUint64(path);
        discriminant = xdr.ScAddressType.scAddressTypeContract.value;
      }
      const arm = cases.find((known) => known.discriminant === discriminant)?.arm;
      if (!arm) throw new xdr.XdrError(`${path} has an unknown arm`);
      const content = arm.kind === 'field' && {
        [arm.name]: this.#value(arm.schema, reader, `${path}.${arm.name}`),
      };
      return { [switchKey]: discriminant, ...content };
    } catch (error) {
      this.stoppedAt ??= path;
      const empty = cases.find(({ arm }) => arm.kind === 'void');
      if (!empty) throw error;
      return { [switchKey]: empty.discriminant };
    }
  }
}

export interface Decoded<Value> {
  value: Value;
  /** The path of the first field that could not be read. Null if the whole value was. */
  stoppedAt: string | null;
}

type XdrClass<Wire, Value extends xdr.XdrValue> = xdr.XdrValueConstructor<Wire, Value>;

/** All of it or null, for what is to be encoded again. */
export function decodeExactly<Wire, Value extends xdr.XdrValue>(
  type: XdrClass<Wire, Value>,
  base64: string,
): Value | null {
  try {
    return type.fromXdrObject(type.schema.decode(Buffer.from(base64, 'base64')));
  } catch {
    return null;
  }
}

/** As much as this build knows of a server's XDR, with a muxed contract as its contract. Never sign it. */
export function decodeKnown<Wire, Value extends xdr.XdrValue>(
  type: XdrClass<Wire, Value>,
  base64: string,
): Decoded<Value> | null {
  const whole = decodeExactly(type, base64);
  if (whole) return { value: whole, stoppedAt: null };
  const part = new KnownPart(type.schema);
  try {
    const value = type.fromXdrObject(part.decode(Buffer.from(base64, 'base64')) as Wire);
    return { value, stoppedAt: part.stoppedAt };
  } catch {
    return null;
  }
}

/** Each offset at which `pattern` begins. XDR's values all begin at multiples of four. */
export function offsetsOf(bytes: Buffer, pattern: Uint8Array): number[] {
  const offsets: number[] = [];
  for (let at = bytes.indexOf(pattern); at >= 0; at = bytes.indexOf(pattern, at + 1))
    if (at % 4 === 0) offsets.push(at);
  return offsets;
}
