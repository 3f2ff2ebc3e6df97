import { hasRole, type ListedRole, rolesAt } from '../http/context.ts';
import type { Services } from '../pipeline/services.ts';
import { PASSPHRASES } from '../core/networks.ts';
import { sentenceCase } from './format.ts';
import { type Content, type Html, html, words } from './html.ts';
import { DECIDERS, link, OWNER, type Section, type View, type Visit } from './page.ts';
import { live, notice, tag } from './parts/blocks.ts';
import { icon } from './parts/icons.ts';
import { countPending } from '../db/scope.ts';

const PACE_SECONDS = 2;

const SECTIONS: { section: Section; path: string; label: string; roles: readonly ListedRole[] }[] = [
  { section: 'inbox', path: '/', label: 'Inbox', roles: DECIDERS },
  { section: 'agents', path: '/agents', label: 'Agents', roles: OWNER },
  { section: 'activity', path: '/activity', label: 'Activity', roles: DECIDERS },
  { section: 'pay', path: '/pay', label: 'Pay', roles: OWNER },
  { section: 'people', path: '/people', label: 'People', roles: OWNER },
  { section: 'operator', path: '/operator', label: 'Operator', roles: ['operator'] },
];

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

/** `pulse` is null for a page that fetching its address would not give again. */
export async function layout(visit: Visit, view: View, pulse: string | null): Promise<Html> {
  const { services, caller, killSwitch } = visit;
  const pending = await countPending(services.db.sql, caller);
  const current = (section: Section): Content => section === view.section && html`aria-current="page"`;
  const links = SECTIONS.filter(({ roles }) => hasRole(caller, rolesAt({ method: 'GET', roles }))).map(
    ({ section, path, label }) =>
      html`<a href="${path}" ${current(section)}>
        ${icon(section)}<span>${label}</span>
        ${
          section === 'inbox' &&
          html`<span id="pending" data-live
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
      >
        <p id="connection" role="status"></p>
        ${visit.restored && notice('bad', 'Payments are held until the operator releases them', visit.restored)}
        ${live('kill-switch', killSwitch && notice('bad', 'All payments are stopped', 'The operator has engaged the kill switch.'))}
        ${await ownerChoice(visit)} ${view.body}
      </main>`,
  );
}
