export interface Press<Data> {
  form: HTMLFormElement;
  button: HTMLButtonElement;
  data: Data;
}

async function send(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(path, init).catch(() => {
    throw new Error('Purser did not answer. It may have taken effect: load this page again to see.');
  });
  if (response.ok || response.type === 'opaqueredirect') return response;
  const problem = (await response.json().catch(() => ({}))) as { detail?: string };
  throw new Error(problem.detail ?? `Purser answered ${response.status}.`);
}

const ACCEPT = { accept: 'application/json' };

export const getJson = async <Reply>(path: string): Promise<Reply> =>
  (await send(path, { headers: ACCEPT })).json() as Promise<Reply>;

export async function postJson<Reply>(path: string, body: object = {}): Promise<Reply> {
  const headers = { ...ACCEPT, 'content-type': 'application/json' };
  return (await send(path, { method: 'POST', headers, body: JSON.stringify(body) })).json() as Promise<Reply>;
}

/** Sends the form's own fields, its CSRF token among them, with `more`. */
export function postForm(
  form: HTMLFormElement,
  more: Record<string, string>,
  path = form.action,
): Promise<Response> {
  const body = new URLSearchParams(more);
  for (const [name, value] of new FormData(form)) if (typeof value === 'string') body.set(name, value);
  return send(path, { method: 'POST', headers: ACCEPT, body, redirect: 'manual' });
}

export async function postAndShow(form: HTMLFormElement, more: Record<string, string>): Promise<void> {
  await postForm(form, more);
  // Not a reload, which would keep the page scrolled away from the result.
  location.replace(location.pathname + location.search);
}

const BROWSER_ERRORS: Partial<Record<string, string>> = {
  NotAllowedError: 'That was cancelled or took too long. Nothing was changed.',
  InvalidStateError: 'This device already has your passkey. Sign in with it, or open this link on another.',
};

/** Wallets throw plain objects. */
function explain(error: unknown): string {
  if (error instanceof DOMException)
    return BROWSER_ERRORS[error.name] ?? 'This browser could not do that. Try again, or use another.';
  return (error as { message?: string } | null)?.message ?? 'That did not work.';
}

async function run(form: HTMLFormElement, work: () => Promise<void>): Promise<void> {
  const problem = form.querySelector('.problem');
  problem?.replaceChildren();
  form.ariaBusy = 'true';
  try {
    await work();
  } catch (error) {
    problem?.replaceChildren(explain(error));
  } finally {
    form.ariaBusy = null;
  }
}

/** Runs `handle`, in place of sending the form, when a button with this `data-handler` is pressed. */
export function onPress<Data>(name: string, handle: (press: Press<Data>) => Promise<void>): void {
  document.addEventListener('submit', (event) => {
    const button = event.submitter;
    if (!(button instanceof HTMLButtonElement) || button.dataset.handler !== name || !button.form) return;
    event.preventDefault();
    const { form } = button;
    const data = JSON.parse(decodeURIComponent(button.dataset.with ?? 'null')) as Data;
    if (form.ariaBusy !== 'true') void run(form, () => handle({ form, button, data }));
  });
}

const DOUBLE_CLICK_MS = 1000;

/** A double click sends a form once. A later press sends it again, as the first may have been stopped. */
export function sendFormsOnce(): void {
  document.addEventListener('submit', (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || form.method !== 'post' || event.submitter?.dataset.handler)
      return;
    if (form.ariaBusy === 'true') return event.preventDefault();
    form.ariaBusy = 'true';
    setTimeout(() => (form.ariaBusy = null), DOUBLE_CLICK_MS);
  });
}

export interface EnvelopeToSign {
  envelopeXdr: string;
  networkPassphrase: string;
  sep7: string;
}

export const fetchEnvelope = async (form: HTMLFormElement, path: string): Promise<EnvelopeToSign> =>
  (await postForm(form, {}, path)).json() as Promise<EnvelopeToSign>;
