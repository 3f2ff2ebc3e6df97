import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  amountOrZeroSchema,
  amountSchema,
  formatAmount,
  MAX_STROOPS,
  parseAmount,
} from '../../lib/core/amount.ts';

const check = (...args) => fc.assert(fc.asyncProperty(...args), { seed: 1, numRuns: 1000 });

test('every amount round-trips exactly, with seven places or with its zeros dropped', async () => {
  await check(fc.bigInt(1n, MAX_STROOPS), async (stroops) => {
    const digits = String(stroops).padStart(8, '0');
    const text = `${digits.slice(0, -7)}.${digits.slice(-7)}`;
    expect(formatAmount(stroops)).toBe(text);
    expect(parseAmount(text)).toBe(stroops);
    expect(amountSchema.parse(text.replace(/\.?0*$/, ''))).toBe(text);
  });
});

test('an eighth place is refused, never rounded', async () => {
  await check(fc.bigInt(1n, MAX_STROOPS), fc.nat(9), async (stroops, digit) => {
    expect(amountSchema.safeParse(`${formatAmount(stroops)}${digit}`).success).toBe(false);
  });
});

test('the range is from one stroop to the int64 maximum', () => {
  expect(parseAmount('922337203685.4775807')).toBe(2n ** 63n - 1n);
  expect(amountSchema.parse(922_337_203_685)).toBe('922337203685.0000000');
  expect(amountOrZeroSchema.parse('0')).toBe('0.0000000');
});

test.each([
  '',
  ' 1',
  '1\n',
  '+1',
  '.5',
  '5.',
  '1.2.3',
  '١٢',
  '１',
  '1 XLM',
  'Infinity',
  '0.0000000',
  '922337203685.4775808',
  922_337_203_686,
  1.5,
  1e21,
  Number.NaN,
  -1,
  null,
])('%j is not an amount', (value) => {
  expect(amountSchema.safeParse(value).error.issues[0].message).toMatch(/decimal string/);
});
