import { hasRole, type ListedRole, rolesAt } from '../http/context.ts';
import type { Services } from '../pipeline/services.ts';
import { PASSPHRASES } from '../core/networks.ts';
import { sentenceCase } from './format.ts';
import { type Content, type Html, html, words } from './html.ts';
import { DECIDERS, here, link, OWNER, type Section, type View, type Visit } from './page.ts';
import { notice, tag } from './parts/blocks.ts';
import { takeResult } from './results.ts';
import { icon } from './parts/icons.ts';
import { countPending } from '../db/scope.ts';

const PACE_SECONDS = 2;

interface Destination {
  section: Section;
  path: string;
  label: string;
  roles: readonly ListedRole[];
}

const SECTIONS: Destination[] = [
  { section: 'overview', path: '/', label: 'Overview', roles: OWNER },
  { section: 'inbox', path: '/inbox', label: 'Inbox', roles: DECIDERS },
  { section: 'agents', path: '/agents', label: 'Agents', roles: OWNER },
  { section: 'activity', path: '/activity', label: 'Activity', roles: DECIDERS },
  { section: 'pay', path: '/pay', label: 'Pay', roles: OWNER },
  { section: 'people', path: '/people', label: 'People', roles: OWNER },
  { section: 'operator', path: '/operator', label: 'Operator', roles: ['operator'] },
];

/** The lists within a section. */
const TABS: Destination[] = [
  { section: 'agents', path: '/agents', label: 'Agents', roles: OWNER },
  { section: 'agents', path: '/budgets', label: 'Budgets', roles: OWNER },
  { section: 'agents', path: '/tasks', label: 'Tasks', roles: OWNER },
  { section: 'activity', path: '/activity', label: 'Requests', roles: DECIDERS },
  { section: 'activity', path: '/batches', label: 'Batches', roles: DECIDERS },
  { section: 'activity', path: '/deposits', label: 'Deposits', roles: OWNER },
  { section: 'activity', path: '/statement', label: 'Statement', roles: OWNER },
];

const mayOpen = ({ caller }: Visit, { roles }: Destination): boolean =>
  hasRole(caller, rolesAt({ method: 'GET', roles }));

function tabs(visit: Visit, { section }: View): Content {
  const open = TABS.filter((tab) => tab.section === section && mayOpen(visit, tab));
  const isHere = (path: string): boolean => path === visit.address.path;
  if (open.length < 2 || !open.some(({ path }) => isHere(path))) return null;
  return html`<nav class="tabs" aria-label="Lists">
    ${open.map(({ path, label }) => html`<a href="${path}" ${isHere(path) && html`aria-current="page"`}>${label}</a>`)}
  </nav>`;
}

function networkTag({ config }: Services): Html {
  if (config.networkPassphrase === PASSPHRASES.pubnet) return tag('good', 'Public network');
  return tag('info', config.networkPassphrase === PASSPHRASES.testnet ? 'Testnet' : 'Sandbox');
}

const brand = (services: Services): Html =>
  html`<div class="brand">
    <a href="/"><img src="/assets/icon.svg" alt="" width="28" height="28" />Purser</a>${networkTag(services)}
  </div>`;

const document = ({ title, wallets }: View, body: Content): Html =>
  html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="format-detection" content="telephone=no" />
        <title>${title} · Purser</title>
        <link rel="icon" href="/assets/icon.svg" />
        <link rel="stylesheet" href="/assets/purser.css" />
        <script type="module" src="/assets/purser.js"></script>
        ${wallets && html`<script type="module" src="/assets/wallets.js"></script>`}
      </head>
      <body>
        ${body}
      </body>
    </html>`;

/** For someone who is not signed in. */
export const plainLayout = (services: Services, view: View): Html =>
  document(view, html`<main class="door stack">${brand(services)}${view.body}</main>`);

/** Any owner can name anyone's wallet, so the page says whose payments these are. */
async function ownerChoice({ signIn, caller }: Visit): Promise<Content> {
  const others = await signIn.otherOwners(caller);
  const choices = others.map(
    (owner) => html`<div><a href="${link('/sign-in', { owner })}">Sign in for ${owner}</a></div>`,
  );
  return (
    others.length > 0 &&
    notice('info', `You are approving for ${caller.ownerId}`, ['More than one owner has named you.', choices])
  );
}

function stops({ killSwitch, hold }: Visit): Content {
  return [
    killSwitch && notice('bad', 'All payments are stopped', 'The operator has engaged the kill switch.'),
    hold &&
      notice('warn', 'Payments are on hold', [
        'They are accepted, and wait until the operator lifts the hold.',
        hold.reason && html`<blockquote>${words(hold.reason)}</blockquote>`,
      ]),
  ];
}

/** What came of the form that was just sent. */
function answer(visit: Visit): Content {
  const result = takeResult(visit);
  const { refusal, unplaced } = visit.faults;
  if (!refusal) return result && html`<div role="status">${notice('good', result)}</div>`;
  const detail = unplaced.join(' ') || 'See what is marked below.';
  return html`<div role="alert">${notice('bad', 'That did not go through', detail)}</div>`;
}

/** `pulse` is null for a page that fetching its address would not give again. */
export async function layout(visit: Visit, view: View, pulse: string | null): Promise<Html> {
  const { c, services, caller } = visit;
  const pending = await countPending(services.db.sql, caller);
  const current = (section: Section): Content => section === view.section && html`aria-current="page"`;
  const links = SECTIONS.filter((each) => mayOpen(visit, each)).map(
    ({ section, path, label }) =>
      html`<a href="${(section === view.section && view.sectionHref) || path}" ${current(section)}>
        ${icon(section)}<span>${label}</span>
        ${
          section === 'inbox' &&
          html`<span id="pending"
            >${pending > 0 && html`<span class="count">${pending}<span class="unseen"> waiting</span></span>`}</span
          >`
        }
      </a>`,
  );
  return document(
    view,
    html`<a class="skip button" href="#main">Skip to the content</a>
      <header class="frame">
        ${brand(services)}
        <nav aria-label="Sections" data-role="${caller.role}">${links}</nav>
        <a class="me" href="/account" ${current('account')}>
          ${icon('account')}<span
            ><strong>${words(caller.subject)}</strong><small>${sentenceCase(caller.role)}</small></span
          >
        </a>
      </header>
      <main
        id="main"
        class="stack"
        tabindex="-1"
        ${pulse && html`data-pulse="${pulse}" data-pace="${view.paceSeconds ?? PACE_SECONDS}"`}
        ${c.req.method === 'POST' && html`data-address="${here(visit)}"`}
      >
        <p id="connection" role="status" data-own></p>
        <div id="answer" class="stack" data-own>${answer(visit)}</div>
        <div id="standing" class="stack">${[stops(visit), await ownerChoice(visit)]}</div>
        ${tabs(visit, view)} ${view.body}
      </main>`,
  );
}
