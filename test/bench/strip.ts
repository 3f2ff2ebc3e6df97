import { filterText } from '../../lib/model/guard/filter.ts';

const repeatTo = (unit, length) => unit.repeat(Math.ceil(length / unit.length)).slice(0, length);
const nested = (length) => '<|im_'.repeat(length / 10) + 'end|>'.repeat(length / 10);

const INPUTS = {
  'nested tokens': nested,
  'short tokens': (length) => repeatTo('<s>', length),
  'hidden tokens': (length) => repeatTo('<|im\u200b_end|>', length),
  'opening brackets': (length) => repeatTo('<', length),
  'empty brackets': (length) => repeatTo('<>', length),
  'combining marks': (length) => repeatTo('\u0301\u0316', length),
  prose: (length) => repeatTo('Invoice 1042 for hosting is due on Friday. ', length),
};

/** Processor time, so that other work on the machine does not count. The median of nine runs. */
function milliseconds(work) {
  const times = Array.from({ length: 9 }, () => {
    const start = process.cpuUsage();
    work();
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1000;
  });
  return times.toSorted((a, b) => a - b)[4];
}

function filterTime(text) {
  // Each run covers 400,000 characters, which is long enough for the clock.
  const repeats = 400_000 / text.length;
  const run = () => Array.from({ length: repeats }, () => filterText(text, text.length));
  return milliseconds(run) / repeats;
}

function replaceUntilStable(text) {
  for (let before; before !== text;) [before, text] = [text, text.replaceAll('<|im_end|>', '')];
}

export async function benchStrip(): Promise<
  { measure: string; result: string; baseline: string; target: string; met: boolean }[]
> {
  const rows = Object.values(INPUTS).map((make) => ({
    small: filterTime(make(40_000)),
    large: filterTime(make(400_000)),
  }));
  const worst = (score) => rows.reduce((a, b) => (score(b) > score(a) ? b : a));
  const slowest = worst(({ small }) => small);
  const steepest = worst(({ small, large }) => large / small);
  const growth = steepest.large / steepest.small;
  const [naiveSmall, naiveLarge] = [4000, 40_000].map((length) =>
    milliseconds(() => replaceUntilStable(nested(length))),
  );
  return [
    {
      measure: 'Filter 40,000 characters, the slowest input',
      result: `${slowest.small.toFixed(1)} ms`,
      baseline: `naive: ${naiveLarge.toFixed(0)} ms`,
      target: '< 10 ms',
      met: slowest.small < 10,
    },
    {
      measure: 'Ten times as many, the steepest input',
      result: `${growth.toFixed(1)}×`,
      baseline: `naive: ${(naiveLarge / naiveSmall).toFixed(0)}×`,
      target: '< 25×',
      met: growth < 25,
    },
  ];
}
