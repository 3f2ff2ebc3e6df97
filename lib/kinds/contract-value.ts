import * as z from 'zod';
import { addressSchema, isAddress } from '../core/address.ts';
import { textSchema } from '../core/text.ts';

const INTEGER_TYPES = [
  'u32',
  'i32',
  'u64',
  'i64',
  'u128',
  'i128',
  'u256',
  'i256',
  'timepoint',
  'duration',
] as const;
export type IntegerType = (typeof INTEGER_TYPES)[number];

const MAX_TEXT_LENGTH = 4096;

/** More values than this fit neither a call's arguments nor its tree, by their limits in bytes. */
const MAX_VALUES = 2500;

/** Refused by its length before any item is read. Callers are told the limit in bytes, which comes first. */
export const listOf = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> =>
  z.array(item).max(MAX_VALUES).meta({ maxItems: undefined });

/** A contract's argument. Integers are decimal strings and bytes are hex, so that nothing is rounded. */
export type ContractValue =
  | { type: 'void' }
  | { type: 'bool'; value: boolean }
  | { type: IntegerType | 'address' | 'symbol' | 'string' | 'bytes'; value: string }
  | { type: 'vec'; value: ContractValue[] }
  | { type: 'map'; value: { key: ContractValue; value: ContractValue }[] };

export const address = (value: string): ContractValue => ({ type: 'address', value });
export const bytes = (hex: string): ContractValue => ({ type: 'bytes', value: hex });
export const i128 = (value: bigint): ContractValue => ({ type: 'i128', value: String(value) });

function fits(type: IntegerType, value: bigint): boolean {
  const bits = Number(type.slice(1)) || 64;
  return value === (type[0] === 'i' ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value));
}

const WHOLE = 'must be a whole number in a string, such as "42"';

const integerSchema = z
  .strictObject({
    type: z.enum(INTEGER_TYPES),
    value: z
      .union(
        [z.string().regex(/^(?:0|-?[1-9]\d{0,77})$/, { error: WHOLE, abort: true }), z.int(WHOLE)],
        WHOLE,
      )
      .transform(String)
      .pipe(z.string()),
  })
  .refine(({ type, value }) => fits(type, BigInt(value)), {
    path: ['value'],
    error: 'is out of range for its type',
  });

export const symbolSchema = z.string().regex(/^\w{0,32}$/, 'must be up to 32 letters, digits or "_"');

const bytesSchema = z
  .string()
  .max(2 * MAX_TEXT_LENGTH)
  .regex(/^(?:[0-9a-fA-F]{2})*$/, 'must be hex digits, two for each byte')
  .toLowerCase();

export const contractValueSchema: z.ZodType<ContractValue, ContractValueInput> = z
  .lazy(() =>
    z.discriminatedUnion(
      'type',
      [
        z.strictObject({ type: z.literal('void') }),
        z.strictObject({ type: z.literal('bool'), value: z.boolean() }),
        integerSchema,
        z.strictObject({ type: z.literal('address'), value: addressSchema }),
        z.strictObject({ type: z.literal('symbol'), value: symbolSchema }),
        z.strictObject({ type: z.literal('string'), value: textSchema(MAX_TEXT_LENGTH) }),
        z.strictObject({ type: z.literal('bytes'), value: bytesSchema }),
        z.strictObject({ type: z.literal('vec'), value: listOf(contractValueSchema) }),
        z.strictObject({
          type: z.literal('map'),
          value: listOf(z.strictObject({ key: contractValueSchema, value: contractValueSchema })),
        }),
      ],
      { error: 'must be a typed value such as {"type": "i128", "value": "42"}, never XDR' },
    ),
  )
  .meta({ id: 'ContractValue' });

export type ContractValueInput =
  | ContractValue
  | { type: IntegerType; value: number }
  | { type: 'vec'; value: ContractValueInput[] }
  | { type: 'map'; value: { key: ContractValueInput; value: ContractValueInput }[] };

/** At any depth. A contract can also make an address of its spelling, in a string or in bytes. */
export function addressesIn(value: ContractValue): string[] {
  switch (value.type) {
    case 'address':
      return [value.value];
    case 'string':
      return [value.value].filter(isAddress);
    case 'bytes':
      return [Buffer.from(value.value, 'hex').toString('latin1')].filter(isAddress);
    case 'vec':
      return value.value.flatMap(addressesIn);
    case 'map':
      return value.value.flatMap((entry) => [entry.key, entry.value]).flatMap(addressesIn);
    default:
      return [];
  }
}

/** One line, for people. A string is in quotes, so that it cannot pose as more arguments. */
export function describeValue(value: ContractValue): string {
  switch (value.type) {
    case 'void':
      return '()';
    case 'string':
      return JSON.stringify(value.value);
    case 'bytes':
      return `0x${value.value}`;
    case 'vec':
      return `[${value.value.map(describeValue).join(', ')}]`;
    case 'map':
      return `{${value.value.map((entry) => `${describeValue(entry.key)}: ${describeValue(entry.value)}`).join(', ')}}`;
    default:
      return String(value.value);
  }
}
