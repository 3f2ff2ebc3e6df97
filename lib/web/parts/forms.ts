import type { Refusal } from '../../core/refusal.ts';
import { redactSecrets } from '../../core/secrets.ts';
import { type Content, type Html, html, scriptData } from '../html.ts';
import type { Fields, Visit } from '../page.ts';
import { notice } from './blocks.ts';

interface Control {
  name: string;
  label: string;
  hint?: Content;
}

interface Input extends Control {
  type?: 'text' | 'date' | 'search' | 'password';
  required?: boolean;
  decimal?: boolean;
  maxLength?: number;
}

/** What was typed is shown again after a refusal, unless it is why the form was refused: a secret. */
const typed = (fields: Fields, name: string): string => redactSecrets(fields[name] ?? '');

const labelled = ({ name, label, hint }: Control, control: Html): Html =>
  html`<div class="field">
    <label for="field-${name}">${label}</label>${control}
    ${hint && html`<small id="hint-${name}">${hint}</small>`}
  </div>`;

const identity = ({ name, hint }: Control): Html =>
  html`id="field-${name}" name="${name}" ${hint && html`aria-describedby="hint-${name}"`}`;

export const input = (spec: Input, fields: Fields = {}): Html =>
  labelled(
    spec,
    html`<input
      ${identity(spec)}
      type="${spec.type ?? 'text'}"
      value="${typed(fields, spec.name)}"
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
  fields: Fields = {},
): Html =>
  labelled(
    spec,
    html`<select ${identity(spec)}>
      ${options.map(([value, label]) => html`<option value="${value}" ${fields[spec.name] === value && 'selected'}>${label}</option>`)}
    </select>`,
  );

export const checkbox = (
  name: string,
  label: Content,
  { checked = false, required = false, value = 'yes' } = {},
): Html =>
  html`<label class="check">
    <input
      type="checkbox"
      name="${name}"
      value="${value}"
      ${checked && 'checked'}
      ${required && 'required'}
    />
    <span>${label}</span>
  </label>`;

export const hidden = (name: string, value: string): Html =>
  html`<input type="hidden" name="${name}" value="${value}" />`;

export type Emphasis = 'primary' | 'danger' | '';

export const button = (label: Content, emphasis: Emphasis = ''): Html =>
  html`<button class="button ${emphasis}">${label}</button>`;

export const form = ({ session }: Visit, action: string, ...body: Content[]): Html =>
  html`<form class="stack" method="post" action="${action}">
    ${hidden('csrf', session.csrfToken)}${body}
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
  ></div>`;

/** Where a form's handler says what went wrong. */
export const PROBLEM = html`<p class="problem" role="alert"></p>`;

/** What cannot be undone takes two presses. */
export const disclosure = (summary: string, body: Content, emphasis: Emphasis = ''): Html =>
  html`<details class="disclosure">
    <summary class="button ${emphasis}">${summary}</summary>
    <div class="stack">${body}</div>
  </details>`;

export const refused = (refusal: Refusal | undefined): Content =>
  refusal && html`<div role="alert">${notice('bad', 'That did not go through', refusal.message)}</div>`;
