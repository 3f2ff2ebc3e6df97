import { greatest } from '../../core/amount.ts';
import { addSeconds } from '../../db/database.ts';
import { dateText, figure, money, readable } from '../format.ts';
import { type Content, type Html, html } from '../html.ts';

export interface Layer {
  label: Content;
  href?: string | undefined;
  /** Stroops, a day each, up to today. */
  days: bigint[];
}

const HEIGHT = 1000n;
/** So that a small day is not taken for none. */
const LEAST_HEIGHT = 15n;
const STEP = 10;

export const sumOf = (amounts: bigint[]): bigint => amounts.reduce((sum, stroops) => sum + stroops, 0n);

export const dailyTotals = (layers: Pick<Layer, 'days'>[]): bigint[] =>
  (layers[0]?.days ?? []).map((_, day) => sumOf(layers.map(({ days }) => days[day] ?? 0n)));

const legend = (layers: Layer[]): Html =>
  html`<ul class="legend">
    ${layers.map(
      ({ label, href, days }, index) =>
        html`<li class="layer${index}">
          <span class="grow">${href ? html`<a href="${href}">${label}</a>` : label}</span>
          ${figure(sumOf(days))}
        </li>`,
    )}
  </ul>`;

/** Too wide for a phone, it scrolls within its card. */
const table = (title: string, columns: Layer[], shown: number[], dateOf: (day: number) => string): Html =>
  html`<div class="table" role="group" aria-label="${title}" tabindex="0">
    <table>
      <thead>
        <tr>
          <th scope="col">Day</th>
          ${columns.map(({ label }) => html`<th scope="col" class="figure">${label}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${shown.map(
          (day) =>
            html`<tr>
              <td>${dateOf(day)}</td>
              ${columns.map(({ days }) => html`<td class="figure">${readable(days[day] ?? 0n)}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;

/** A bar for each day from `first`, in layers. One that has no label needs no legend. */
export function spendChart(title: string, asset: string, first: Date, layers: Layer[]): Html {
  const totals = dailyTotals(layers);
  const peak = greatest(1n, ...totals);
  const dateOf = (day: number): string => dateText(addSeconds(first, day * 86_400));
  const bars = totals.map((total, day) => {
    const rect = (style: string, top: bigint, height: bigint): Html =>
      html`<rect
        class="${style}"
        x="${day * STEP + 1}"
        y="${Number(HEIGHT - top)}"
        width="${STEP - 2}"
        height="${Number(height)}"
      />`;
    const height = greatest(LEAST_HEIGHT, (total * HEIGHT) / peak);
    const upTo = (count: number): bigint =>
      (sumOf(layers.slice(0, count).map(({ days }) => days[day] ?? 0n)) * height) / total;
    const parts =
      total === 0n
        ? rect('none', 10n, 10n)
        : layers.map(
            ({ days }, index) =>
              days[day] !== 0n && rect(`layer${index}`, upTo(index + 1), upTo(index + 1) - upTo(index)),
          );
    return html`<g><title>${dateOf(day)}: ${readable(total)}</title>${parts}</g>`;
  });
  const labelled = layers.some(({ label }) => label !== null);
  const busy = totals.flatMap((total, day) => (total > 0n ? day : [])).toReversed();
  return html`<figure class="chart">
    <figcaption>
      <span
        ><strong>${money(sumOf(totals), asset)}</strong>
        <span class="muted">in ${totals.length} days</span></span
      >
      <span class="muted">Busiest day ${readable(peak)}</span>
    </figcaption>
    <svg
      viewBox="0 0 ${totals.length * STEP} ${Number(HEIGHT)}"
      preserveAspectRatio="none"
      role="img"
      aria-label="A bar for each day. The figures follow."
    >
      ${bars}
    </svg>
    <div class="axis muted"><span>${dateOf(0)}</span><span>Today, UTC</span></div>
    ${labelled && legend(layers)}
    <details>
      <summary>Figures</summary>
      ${table(title, [{ label: 'Spent', days: totals }, ...(layers.length > 1 ? layers : [])], busy, dateOf)}
    </details>
  </figure>`;
}
