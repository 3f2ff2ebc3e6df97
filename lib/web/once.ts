import { hashOf } from '../core/hash.ts';
import { createOnce, type Made } from '../pipeline/create-once.ts';
import type { Services } from '../pipeline/services.ts';
import { type Html, html } from './html.ts';
import type { Visit } from './page.ts';

/** For a form that pays or creates: however often it is sent, it does so once. */
export const formKey = ({ services }: Visit): Html =>
  html`<input type="hidden" name="idempotencyKey" value="${services.runtime.newId('web')}" data-own />`;

/** Back may bring a form back with its old key, so a form that was changed is another request. */
export const keyOfForm = ({ fields }: Visit): string | undefined =>
  fields.idempotencyKey && hashOf('purser/form/1', fields);

export function createFromForm<Result extends Made>(
  visit: Visit,
  create: (services: Services) => Promise<Result>,
): Promise<Result> {
  const { c, services, caller, session } = visit;
  const idempotencyKey = keyOfForm(visit);
  const sender = { ownerId: caller.ownerId, path: c.req.path, credential: session.csrfToken, request: null };
  return createOnce(services, idempotencyKey ? { ...sender, idempotencyKey } : undefined, create);
}
