import type { Alarm, AlarmKind } from '../../overview/fleet.ts';
import type { BudgetStanding } from '../../overview/room.ts';
import { counted } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { link } from '../page.ts';
import { notice, type Tone } from './blocks.ts';
import { LOW } from './meters.ts';

export const ALARM_NAMES: Record<AlarmKind, [Tone, string]> = {
  halted: ['bad', 'Paused by Purser'],
  stuck: ['bad', 'A payment is stuck'],
  top_up_failing: ['bad', 'Top-up is failing'],
  awaiting_funds: ['warn', 'A batch waits for funds'],
  low_balance: ['warn', 'Low balance'],
  low_fees: ['warn', 'Low on XLM for fees'],
  unfunded: ['warn', 'Account needs funds'],
  loosening: ['info', 'A looser policy is about to apply'],
  paused: ['plain', 'Paused by a person'],
};

const NAMED = 3;

/** One notice for each kind, however many it is true of. */
function alarm(tone: Tone, title: string, named: [string, string][], count: number, all: string): Html {
  const more = count - named.length;
  return notice(tone, title, [
    named.map(([name, href], index) => html`${index > 0 && ', '}<a href="${href}">${words(name)}</a>`),
    more > 0 && html` and <a href="${all}">${counted(more, 'other')}</a>`,
  ]);
}

export function alarmNotices(alarms: Alarm[], budgets: BudgetStanding[]): Content[] {
  const ofAgents = alarms.map(({ kind, count, agents }) => {
    const named = agents.map(({ id, name }): [string, string] => [name, `/agents/${id}`]);
    const [tone, title] = ALARM_NAMES[kind];
    return { tone, body: alarm(tone, title, named, count, link('/agents', { alarm: kind })) };
  });
  const ofBudgets = (tone: Tone, title: string, which: BudgetStanding[]): typeof ofAgents => {
    const named = which.slice(0, NAMED).map(({ name }): [string, string] => [name, `/budgets/${name}`]);
    return which.length > 0 ? [{ tone, body: alarm(tone, title, named, which.length, '/budgets') }] : [];
  };
  const low = budgets.filter(({ used }) => used >= LOW);
  const all = [
    ...ofAgents,
    ...ofBudgets(
      'bad',
      'Budget used up',
      low.filter(({ used }) => used >= 1),
    ),
    ...ofBudgets(
      'warn',
      'Budget running low',
      low.filter(({ used }) => used < 1),
    ),
  ];
  return ['bad', 'warn', 'info', 'plain'].flatMap((each) =>
    all.filter(({ tone }) => tone === each).map(({ body }) => body),
  );
}
