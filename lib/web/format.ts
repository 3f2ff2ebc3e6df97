import { isContract } from '../core/address.ts';
import { formatAmount } from '../core/amount.ts';
import { splitAsset } from '../core/asset.ts';
import { type Html, html } from './html.ts';

/** `'1250.5000000'` is `'1,250.50'`. Only trailing zeros go: nothing is rounded. */
export function readable(amount: string | bigint): string {
  const [whole = '', fraction = ''] = (typeof amount === 'bigint' ? formatAmount(amount) : amount).split('.');
  return `${BigInt(whole).toLocaleString('en-US')}.${fraction.replace(/0+$/, '').padEnd(2, '0')}`;
}

export const shortAddress = (address: string): string => `${address.slice(0, 6)}…${address.slice(-6)}`;

export const assetCode = (asset: string): string =>
  isContract(asset) ? `of the token ${shortAddress(asset)}` : splitAsset(asset).code;

/** An issued asset is never named by its code alone, which anyone can copy. */
export function assetName(asset: string): Html {
  const { issuer } = splitAsset(asset);
  return html`${assetCode(asset)}${issuer && html` <span class="issuer">by ${shortAddress(issuer)}</span>`}`;
}

/** An amount is never broken across lines, so a long one is set smaller. */
export function figure(amount: string | bigint, sign = ''): Html {
  const text = sign + readable(amount);
  return html`<span class="figure${text.length > 12 && ' long'}">${text}</span>`;
}

/** For a figure that is read at a glance: all of its decimals, but small. */
export function headlineFigure(stroops: bigint): Html {
  const [whole = '', fraction = ''] = readable(stroops).split('.');
  const isLong = whole.length + fraction.length / 2 > 9.5;
  return html`<span class="figure${isLong && ' long'}"
    >${whole}<span class="fraction">.${fraction}</span></span
  >`;
}

export const money = (amount: string | bigint, asset: string): Html =>
  html`<span class="money">${figure(amount)} ${assetName(asset)}</span>`;

/** In groups of four, set apart by margins, so that a copy of it holds no spaces. */
export const address = (text: string): Html =>
  html`<code class="address" translate="no"
    >${text.match(/.{1,4}/g)?.map((group) => html`<span>${group}</span>`)}</code
  >`;

export const dateText = (time: Date): string =>
  time.toLocaleDateString('en-GB', { day: 'numeric', month: 'short', timeZone: 'UTC' });

const timeText = (time: Date): string =>
  `${dateText(time)} ${time.getUTCFullYear()}, ${time.toISOString().slice(11, 16)} UTC`;

export const moment = (time: Date): Html =>
  html`<time datetime="${time.toISOString()}">${timeText(time)}</time>`;

const RELATIVE = new Intl.RelativeTimeFormat('en', { numeric: 'always' });

function relativeText(seconds: number): string {
  const size = Math.abs(seconds);
  if (size < 60) return seconds > 0 ? 'in under a minute' : 'just now';
  if (size < 3600) return RELATIVE.format(Math.trunc(seconds / 60), 'minute');
  if (size < 2 * 86_400) return RELATIVE.format(Math.trunc(seconds / 3600), 'hour');
  return RELATIVE.format(Math.trunc(seconds / 86_400), 'day');
}

export function relative(time: Date, now: Date): Html {
  const text = relativeText((time.getTime() - now.getTime()) / 1000);
  return html`<time datetime="${time.toISOString()}" title="${timeText(time)}">${text}</time>`;
}

export function duration(ms: number): string {
  if (ms < 1) return 'under 1 ms';
  if (ms < 1000) return `${Math.floor(ms)} ms`;
  if (ms < 60_000) return `${(Math.floor(ms / 100) / 10).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${count.toLocaleString('en-US')} ${count === 1 ? noun : plural}`;

/** `'dead_letter'` is `'Dead letter'`. */
export const sentenceCase = (name: string): string =>
  name.charAt(0).toUpperCase() + name.slice(1).replace(/[_.]/g, ' ');
