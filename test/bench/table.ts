// Markdown, 110 characters wide, as docs/performance.md has it.

const WIDTHS = { Measure: 46, Result: 17, Beside: 18, Target: 10, Met: 3 };
const widths = Object.values(WIDTHS);

const line = (cells) => `| ${cells.map((cell, n) => cell.padEnd(widths[n])).join(' | ')} |`;

export const HEADING = `${line(Object.keys(WIDTHS))}\n${line(widths.map((width) => '-'.repeat(width)))}`;

/** A row with no target is only information. */
export const isMissed = ({ target, met }) => Boolean(target) && !met;

export const rowText = (row) =>
  line([
    row.measure,
    row.result,
    row.baseline ?? '',
    row.target ?? '',
    row.target ? (row.met ? 'yes' : 'NO') : '',
  ]);
