// The page asks for itself again and takes over the regions marked `data-live`. Nothing else ever changes.

/** Updates all around the focused element and leaves it in place. False if it has no counterpart in `fresh`. */
function updateAround(current: Element, fresh: Element, focused: Element): boolean {
  if (current === focused) return current.isEqualNode(fresh);
  const children = [...current.children];
  const held = children.find((child) => child.contains(focused));
  const candidates = [...fresh.children];
  const counterpart = held?.id
    ? candidates.find(({ id }) => id === held.id)
    : candidates[held ? children.indexOf(held) : -1];
  if (
    !held ||
    counterpart?.tagName !== held.tagName ||
    counterpart.id !== held.id ||
    !updateAround(held, counterpart, focused)
  )
    return false;
  const nodes = [...fresh.childNodes];
  for (const node of Array.from(current.childNodes)) if (node !== held) node.remove();
  held.before(...nodes.slice(0, nodes.indexOf(counterpart)));
  held.after(...nodes.slice(nodes.indexOf(counterpart) + 1));
  return true;
}

const holdsSelection = (region: Element): boolean => {
  const selection = getSelection();
  return selection?.isCollapsed === false && selection.containsNode(region, true);
};

/** False if it must wait, for someone who is copying from it. */
function update(region: HTMLElement, fresh: HTMLElement): boolean {
  const state = region.dataset.live;
  if (state ? state === fresh.dataset.live : region.isEqualNode(fresh)) return true;
  if (!state && holdsSelection(region)) return false;
  region.dataset.live = fresh.dataset.live;
  const focused = document.activeElement;
  const holdsFocus = focused !== null && focused !== region && region.contains(focused);
  // A region whose state has changed offers other actions, and Enter must not land on one of them.
  if (holdsFocus && !state && updateAround(region, fresh, focused)) return true;
  region.replaceChildren(...fresh.childNodes);
  if (holdsFocus) region.focus({ preventScroll: true });
  return true;
}

function takeOver(main: HTMLElement, text: string): void {
  const page = new DOMParser().parseFromString(text, 'text/html');
  const done = [...document.querySelectorAll<HTMLElement>('[data-live]')].map((region) => {
    const fresh = page.getElementById(region.id);
    return fresh === null || update(region, fresh);
  });
  if (done.every(Boolean)) main.dataset.pulse = page.querySelector('main')?.dataset.pulse;
  document.dispatchEvent(new Event('purser:updated'));
}

const SETTLE_MS = 1000;

/** A notice that appears above the buttons moves them, and a tap meant for Reject must not land on Approve. */
function guardBallot(change: () => void): void {
  const ballot = document.querySelector('.ballot');
  const top = ballot?.getBoundingClientRect().top;
  change();
  if (!ballot || ballot.getBoundingClientRect().top === top) return;
  ballot.classList.add('settling');
  setTimeout(() => ballot.classList.remove('settling'), SETTLE_MS);
}

/** What to tell the reader, if anything. */
async function refresh(main: HTMLElement): Promise<string> {
  const headers = { 'x-purser-pulse': main.dataset.pulse ?? '' };
  const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(30_000) });
  if (response.status === 401) return 'Your session has ended. Load this page again to sign in.';
  if (!response.ok) throw new Error('Refused.');
  const text = await response.text();
  if (response.status === 200) guardBallot(() => takeOver(main, text));
  return '';
}

export function keepUpToDate(): void {
  const main = document.querySelector<HTMLElement>('main[data-pulse]');
  const notice = document.getElementById('connection');
  if (!main || !notice) return;
  const tick = async (): Promise<void> => {
    if (!document.hidden) {
      const news = await refresh(main).catch(
        () => 'Purser does not answer, so this page may be out of date.',
      );
      if (notice.textContent !== news) guardBallot(() => (notice.textContent = news));
    }
    setTimeout(tick, Number(main.dataset.pace) * 1000);
  };
  // What was just done has often had its outcome by now.
  setTimeout(tick, 1000);
}
