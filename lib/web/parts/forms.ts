import { redactSecrets } from '../../core/secrets.ts';
import { type Content, type Html, html, scriptData } from '../html.ts';
import type { Faults } from '../faults.ts';
import { type Fields, here, type Visit } from '../page.ts';

interface Control {
  name: string;
  label: string;
  hint?: Content;
  /** Where two forms of a page have a control of one name. */
  id?: string;
}

interface Input extends Control {
  type?: 'text' | 'date' | 'search' | 'password';
  required?: boolean;
  decimal?: boolean;
  maxLength?: number;
}

/** What a form holds, and what is wrong with it. A `Visit` is one. */
export interface Filled {
  fields: Fields;
  faults?: Faults;
}

const BLANK: Filled = { fields: {} };

const wasSent = ({ c }: Visit, action: string): boolean => c.req.method === 'POST' && c.req.path === action;

/** For a page with several forms: only the one that was refused is shown as it was sent. */
export const filledIn = (visit: Visit, action: string, fields: Fields = {}): Filled =>
  wasSent(visit, action) ? visit : { fields };

/** What was typed is shown again after a refusal, unless it is why the form was refused: a secret. */
const typed = ({ fields }: Filled, name: string): string => redactSecrets(fields[name] ?? '');

function labelled(spec: Control, { faults }: Filled, control: (attributes: Html) => Html): Html {
  const { name, label, hint, id = name } = spec;
  const fault = faults?.place(name);
  const notes = [fault && `fault-${id}`, hint && `hint-${id}`].filter((note) => typeof note === 'string');
  const attributes = html`id="field-${id}" name="${name}"
  ${notes.length > 0 && html`aria-describedby="${notes.join(' ')}"`}
  ${fault && html`aria-invalid="true" autofocus`}`;
  return html`<div class="field" ${fault && 'data-own'}>
    <label for="field-${id}">${label}</label>${control(attributes)}
    ${fault && html`<p class="fault" id="fault-${id}">${fault}</p>`}
    ${hint && html`<small id="hint-${id}">${hint}</small>`}
  </div>`;
}

export const input = (spec: Input, filled = BLANK): Html =>
  labelled(
    spec,
    filled,
    (attributes) =>
      html`<input
        ${attributes}
        type="${spec.type ?? 'text'}"
        value="${typed(filled, spec.name)}"
        autocomplete="off"
        autocapitalize="off"
        spellcheck="false"
        ${spec.required && 'required'}
        ${spec.decimal && html`inputmode="decimal"`}
        ${spec.maxLength && html`maxlength="${spec.maxLength}"`}
      />`,
  );

export const select = (
  spec: Control,
  options: (readonly [value: string, label: string])[],
  filled = BLANK,
): Html =>
  labelled(
    spec,
    filled,
    (attributes) =>
      html`<select ${attributes}>
        ${options.map(([value, label]) => html`<option value="${value}" ${filled.fields[spec.name] === value && 'selected'}>${label}</option>`)}
      </select>`,
  );

export const checkbox = (
  name: string,
  label: Content,
  { checked = false, required = false, value = 'yes', fault = '' } = {},
): Html =>
  html`<label class="check">
    <input
      type="checkbox"
      name="${name}"
      value="${value}"
      ${checked && 'checked'}
      ${required && 'required'}
    />
    <span>${label} ${fault && html`<strong class="fault">${fault}</strong>`}</span>
  </label>`;

export const hidden = (name: string, value: string): Html =>
  html`<input type="hidden" name="${name}" value="${value}" />`;

export type Emphasis = 'primary' | 'danger' | '';

export const button = (label: Content, emphasis: Emphasis = ''): Html =>
  html`<button class="button ${emphasis}">${label}</button>`;

export const form = (visit: Visit, action: string, ...body: Content[]): Html =>
  html`<form class="stack" method="post" action="${action}">
    ${hidden('csrf', visit.session.csrfToken)}${hidden('back', here(visit))}${body}
  </form>`;

/** The page's script takes over when this is pressed: it runs the handler of that name with `data`. */
export const scriptButton = (handler: string, data: unknown, label: Content, emphasis: Emphasis = ''): Html =>
  html`<button class="button ${emphasis}" data-handler="${handler}" data-with="${scriptData(data)}">
    ${label}
  </button>`;

/** The wallet script puts a `scriptButton` here for each wallet that the browser has, or else says `absent`. */
export const walletButtons = (handler: string, data: unknown, verb: string, absent = ''): Html =>
  html`<div
    class="stack tight muted"
    data-wallets="${handler}"
    data-with="${scriptData(data)}"
    data-verb="${verb}"
    data-absent="${absent}"
    data-own
  ></div>`;

/** Where a form's handler says what went wrong. */
export const PROBLEM = html`<p class="problem" role="alert" data-own></p>`;

export const copyable = (text: string, id?: string): Html =>
  html`<form class="copyable">
    <code class="command" ${id && html`id="${id}"`}>${text}</code
    >${scriptButton('copy', text, 'Copy')}${PROBLEM}
  </form>`;

/** A form that takes two presses: `summary` opens it. If it is refused, it comes back open. */
export const confirmation = (
  visit: Visit,
  { summary, action, emphasis = '' }: { summary: string; action: string; emphasis?: Emphasis },
  ...body: Content[]
): Html =>
  html`<details class="disclosure" ${wasSent(visit, action) && 'open'}>
    <summary class="button ${emphasis}">${summary}</summary>
    ${form(visit, action, body)}
  </details>`;
