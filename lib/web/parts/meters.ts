import { type Room, type Standing, tightest } from '../../overview/room.ts';
import type { Window } from '../../policy/windows.ts';
import { assetName, figure, relative } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { tag } from './blocks.ts';

/** From where Purser sends `budget.low`. */
export const LOW = 0.8;

const WINDOW_NAMES: Record<Window, string> = {
  hour: 'in the last hour',
  day: 'today',
  week: 'this week',
  month: 'this month',
  total: 'in all',
};

/** Parts laid end to end, each as wide as its share. Its figures are always given in words beside it. */
export function bar(parts: [style: string, size: bigint][]): Html {
  const whole = parts.reduce((sum, [, size]) => sum + size, 0n);
  let start = 0;
  const drawn = parts
    .filter(([, size]) => size > 0n)
    .map(([style, size]) => {
      const width = Number((size * 10_000n) / whole) / 100;
      const x = start;
      start += width;
      return html`<rect class="${style}" x="${x.toFixed(2)}%" width="${width}%" height="100%" />`;
    });
  return html`<svg class="bar" aria-hidden="true">${drawn}</svg>`;
}

interface MeterOptions {
  /** With it, the meter says when more is free. */
  now?: Date;
  /** Nothing more can be spent, whatever the limit. */
  ended?: boolean;
}

function meter(room: Room, { now, ended }: MeterOptions = {}): Html {
  const { asset, window, spent, reserved, left, used, cappedBy, resetsAt } = room;
  const state = !ended && (left === 0n ? tag('bad', 'None left') : used >= LOW && tag('warn', 'Low'));
  const part = (name: string, stroops: bigint): Html =>
    html`<div>
      <dt>${name}</dt>
      <dd>${figure(stroops)}</dd>
    </div>`;
  const notes = [
    cappedBy !== null && !ended && html`That is all that ${words(cappedBy)} has left. `,
    now && resetsAt && !ended && spent > 0n && html`More is free ${relative(resetsAt, now)}.`,
  ];
  return html`<div class="meter ${!ended && (left === 0n ? 'bad' : used >= LOW && 'warn')}">
    <div class="spread">
      <span>${assetName(asset)} <span class="muted">${WINDOW_NAMES[window]}</span></span
      >${state}
    </div>
    ${bar([
      ['spent', spent],
      ['reserved', reserved],
      ['left', left],
    ])}
    <dl>${part('Spent', spent)}${part('Reserved', reserved)}${!ended && part('Left', left)}</dl>
    ${notes.some(Boolean) && html`<small>${notes}</small>`}
  </div>`;
}

/** For a page of its own. */
export const allMeters = ({ rooms }: Standing, options: MeterOptions): Html =>
  rooms.length === 0
    ? html`<p class="muted">It has no limit of its own.</p>`
    : html`<div class="stack">${rooms.map((room) => meter(room, options))}</div>`;

const IN_A_ROW = 2;

/** For a list: the assets that it is using, or else its first. */
export function briefMeters(standing: Standing, options?: MeterOptions): Content {
  const rooms = tightest(standing).filter(({ used, left }, index) => used > 0 || left === 0n || index === 0);
  return rooms.length === 0
    ? html`<p class="muted">It has no limit of its own.</p>`
    : rooms.slice(0, IN_A_ROW).map((room) => meter(room, options));
}

export interface Metered {
  standing: Standing;
  href: string;
  detail?: Content;
  ended?: boolean;
}

export const meterRows = (items: Metered[]): Html =>
  html`<ul class="rows metered">
    ${items.map(
      ({ standing, href, detail, ended }) =>
        html`<li id="row-${standing.id}">
          <div class="main">
            <a class="title" href="${href}">${words(standing.name)}</a>
            ${detail && html`<div class="muted">${detail}</div>`}
          </div>
          <div class="stack tight">${briefMeters(standing, { ended })}</div>
        </li>`,
    )}
  </ul>`;
