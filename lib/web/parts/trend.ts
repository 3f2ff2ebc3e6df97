import { type Series, type Trend, TREND_DAYS, trendPeriod } from '../../overview/trend.ts';
import { shortAddress } from '../format.ts';
import { type Content, type Html, words } from '../html.ts';
import { link } from '../page.ts';
import { empty } from './blocks.ts';
import { type Layer, spendChart } from './chart.ts';

export const NO_SPEND = empty(
  'activity',
  `Nothing paid in ${TREND_DAYS} days`,
  'Each confirmed payment adds to its day’s bar.',
);

const isAddress = (text: string): boolean => /^[GMC][A-Z2-7]{55,68}$/.test(text);

/** Its name for a line that has none, and where a line leads. */
const DIMENSIONS = {
  'tag:team': { none: 'No team', href: (key: string) => link('/agents', { search: `team:${key}` }) },
  agent: { none: 'No agent', href: (key: string) => `/agents/${key}` },
  payee: { none: 'No payee', href: (key: string) => link('/activity', { search: key }) },
};
export type By = keyof typeof DIMENSIONS;

function layerOf({ key, name, isRest, days }: Series, by: By): Layer {
  if (key === null) return { label: isRest ? 'All others' : DIMENSIONS[by].none, days };
  const label: Content = isAddress(key) ? shortAddress(key) : words(name ?? key);
  return { label, href: DIMENSIONS[by].href(key), days };
}

export const trendChart = (by: By, asset: string, trend: Trend | undefined, now: Date): Html =>
  trend
    ? spendChart(
        `Spend by day and ${by.replace('tag:', '')}`,
        asset,
        trendPeriod(now).from,
        trend.series.map((series) => layerOf(series, by)),
      )
    : NO_SPEND;
