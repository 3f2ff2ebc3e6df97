import { greatest } from '../../core/amount.ts';
import { dateText, money, readable } from '../format.ts';
import { type Html, html } from '../html.ts';
import type { DaySpend } from '../../agents/intents.ts';
import { type Column, table } from './lists.ts';

const COLUMNS: Column<DaySpend>[] = [
  { label: 'Day', cell: ({ day }) => dateText(day) },
  { label: 'Spent', cell: ({ stroops }) => readable(stroops), figures: true },
];

const HEIGHT = 100n;
const STEP = 10;

/** Its scale is the busiest day, never the limit, which a page may not show. */
export function spendChart(asset: string, days: DaySpend[]): Html {
  const amounts = days.map(({ stroops }) => stroops);
  const peak = greatest(1n, ...amounts);
  const total = amounts.reduce((sum, stroops) => sum + stroops, 0n);
  const bars = days.map(({ day, stroops }, index) => {
    const height = Number(greatest(stroops > 0n ? 2n : 1n, (stroops * HEIGHT) / peak));
    return html`<rect
      class="${stroops > 0n ? 'spent' : 'none'}"
      x="${index * STEP + 1}"
      y="${Number(HEIGHT) - height}"
      width="${STEP - 2}"
      height="${height}"
      ><title>${dateText(day)}: ${readable(stroops)}</title></rect
    >`;
  });
  const spent = days.filter(({ stroops }) => stroops > 0n).toReversed();
  return html`<figure class="chart">
    <figcaption>
      <span><strong>${money(total, asset)}</strong> <span class="muted">in ${days.length} days</span></span>
      <span class="muted">Busiest day ${readable(peak)}</span>
    </figcaption>
    <svg
      viewBox="0 0 ${days.length * STEP} ${Number(HEIGHT)}"
      preserveAspectRatio="none"
      role="img"
      aria-label="A bar for each day. The figures follow."
    >
      ${bars}
    </svg>
    <div class="axis muted"><span>${days[0] && dateText(days[0].day)}</span><span>Today, UTC</span></div>
    <details>
      <summary>Figures</summary>
      ${table('Spend by day', COLUMNS, spent)}
    </details>
  </figure>`;
}
