import { type Html, html } from '../html.ts';

const PATHS = {
  overview: 'M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  agents: 'M5 9h14v10H5zM12 9V5M10 5h4M9.5 13.5v1M14.5 13.5v1M2 13v3M22 13v3',
  activity: 'M4 6h16M4 12h16M4 18h10',
  pay: 'M6 18L18 6M9 6h9v9',
  people:
    'M9 11a3.5 3.5 0 100-7 3.5 3.5 0 000 7zM2.5 20a6.5 6 0 0113 0M16 4.5a3.5 3.5 0 010 6M18 15a6 6 0 013.5 5',
  operator: 'M12 3v8M7 6.3a8 8 0 1010 0',
  account: 'M12 12a4 4 0 100-8 4 4 0 000 8zM4.5 21a7.5 6 0 0115 0',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  cross: 'M6.5 6.5l11 11M17.5 6.5l-11 11',
  alert: 'M12 3.5L22 20H2zM12 10v4.5M12 17.2v.1',
  info: 'M12 21a9 9 0 100-18 9 9 0 000 18zM12 11v5M12 7.8v.1',
  shield: 'M12 3l8 3v6c0 4.5-3.5 7.8-8 9-4.5-1.2-8-4.5-8-9V6zM8.5 12l2.5 2.5 4.5-5',
  speech: 'M4 5h16v11H10l-4 4v-4H4z',
  key: 'M8 19a4 4 0 100-8 4 4 0 000 8zM11 12l9-8M16.5 7.5l3 3',
  back: 'M14 6l-6 6 6 6',
  download: 'M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14',
};
export type IconName = keyof typeof PATHS;

export const icon = (name: IconName): Html =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="${PATHS[name]}" /></svg>`;
