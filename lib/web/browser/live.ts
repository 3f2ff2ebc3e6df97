import { morph } from './morph.ts';

// The page asks for itself again, and takes over whatever has changed.

const SETTLE_MS = 1000;

/** A notice that appears above the buttons moves them, and a tap meant for Reject must not land on Approve. */
function guardBallot(change: () => void): void {
  const ballot = document.querySelector('.ballot');
  const before = ballot?.getBoundingClientRect();
  change();
  const after = ballot?.getBoundingClientRect();
  if (!ballot || (after?.top === before?.top && after?.height === before?.height)) return;
  ballot.toggleAttribute('data-settling', true);
  setTimeout(() => ballot.removeAttribute('data-settling'), SETTLE_MS);
}

function takeOver(main: HTMLElement, text: string): void {
  const page = new DOMParser().parseFromString(text, 'text/html');
  const focused = document.activeElement;
  for (const part of ['.frame', 'main']) {
    const [current, fresh] = [document.querySelector(part), page.querySelector(part)];
    if (current && fresh) morph(current, fresh);
  }
  document.title = page.title;
  if (focused?.isConnected === false) main.focus({ preventScroll: true });
  document.dispatchEvent(new Event('purser:updated'));
}

const ENDED = 'Your session has ended.';

/** What to tell the reader, if anything. */
async function refresh(main: HTMLElement): Promise<string> {
  const headers = { 'x-purser-pulse': main.dataset.pulse ?? '' };
  const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(30_000) });
  if (response.status === 401) return ENDED;
  if (response.status === 403 || response.status === 404) return 'This page is no longer open to you.';
  if (!response.ok) throw new Error('Refused.');
  const text = await response.text();
  if (response.status === 200) guardBallot(() => takeOver(main, text));
  return '';
}

function tell(notice: HTMLElement, news: string): void {
  const signIn = Object.assign(document.createElement('a'), {
    href: `/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`,
    textContent: 'Sign in again',
  });
  notice.replaceChildren(...(news === ENDED ? [`${news} `, signIn] : news ? [news] : []));
}

export function keepUpToDate(): void {
  const main = document.querySelector<HTMLElement>('main[data-pulse]');
  const notice = document.getElementById('connection');
  if (!main || !notice) return;
  // A refused form is answered with its page, which has an address of its own.
  if (main.dataset.address) history.replaceState(null, '', main.dataset.address);
  let told = '';
  const tick = async (): Promise<void> => {
    if (!document.hidden) {
      const news = await refresh(main).catch(
        () => 'Purser does not answer, so this page may be out of date.',
      );
      if (news !== told) guardBallot(() => tell(notice, (told = news)));
    }
    setTimeout(tick, Number(main.dataset.pace) * 1000);
  };
  // What was just done has often had its outcome by now.
  setTimeout(tick, 1000);
}
