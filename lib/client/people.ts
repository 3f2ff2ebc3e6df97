import { type List, list } from './paging.ts';
import { at, create, get, remove, type Send, type SubmitOptions } from './transport.ts';
import type * as T from './types.ts';

export interface Approvals {
  list(filter?: {
    agentId?: string | undefined;
    intentId?: string | undefined;
    reference?: string | undefined;
    status?: T.Approval['status'] | undefined;
  }): List<T.Approval>;
  get(id: string): Promise<T.Approval>;
  /** `intentHash` is the hash of the intent that the approver was shown. */
  approve(id: string, vote: { intentHash: string; signature?: T.ApprovalSignature }): Promise<T.Approval>;
  reject(id: string, vote?: { comment?: string }): Promise<T.Approval>;
}

export const approvalsOf = (send: Send): Approvals => ({
  list: (filter) => list(send, '/v1/approvals', filter),
  get: async (id) => get(send, at`/v1/approvals/${id}`),
  approve: async (id, body) =>
    (await send<T.Approval>({ method: 'POST', path: at`/v1/approvals/${id}/approve`, body })).body,
  reject: async (id, body) =>
    (await send<T.Approval>({ method: 'POST', path: at`/v1/approvals/${id}/reject`, body })).body,
});

export interface Keys {
  create(key: T.NewKey, options?: SubmitOptions): Promise<T.WithApiKey<T.Key>>;
  list(): List<T.Key>;
  /** The key keeps its id, its subject and its work. The old one works until `oldKeyExpiresAt`. */
  rotate(id: string, rotation?: T.Rotation, options?: SubmitOptions): Promise<T.RotatedKey>;
  revoke(id: string): Promise<T.Revocation>;
}

export const keysOf = (send: Send): Keys => ({
  create: (body, options) => create(send, '/v1/keys', body, options),
  list: () => list(send, '/v1/keys'),
  rotate: async (id, body, options) => create(send, at`/v1/keys/${id}/rotate`, body, options),
  async revoke(id) {
    const headers = { prefer: 'return=representation' };
    return (await send<T.Revocation>({ method: 'DELETE', path: at`/v1/keys/${id}`, headers })).body;
  },
});

type AddedPerson = T.Person & { invitation: T.InvitationLink | null };

export interface People {
  add(person: T.NewPerson, options?: SubmitOptions): Promise<AddedPerson>;
  list(): List<T.Person>;
  update(id: string, changes: { agentIds: string[] }): Promise<T.Person>;
  /** A one-time link, in place of any unused one. */
  invite(id: string, options?: SubmitOptions): Promise<T.InvitationLink>;
  remove(id: string): Promise<void>;
}

export const peopleOf = (send: Send): People => ({
  add: (body, options) => create(send, '/v1/people', body, options),
  list: () => list(send, '/v1/people'),
  update: async (id, body) =>
    (await send<T.Person>({ method: 'PATCH', path: at`/v1/people/${id}`, body })).body,
  invite: async (id, options) => create(send, at`/v1/people/${id}/invitation`, undefined, options),
  remove: async (id) => remove(send, at`/v1/people/${id}`),
});

export interface Sessions {
  list(): List<T.Session>;
  end(id: string): Promise<void>;
}

export const sessionsOf = (send: Send): Sessions => ({
  list: () => list(send, '/v1/sessions'),
  end: async (id) => remove(send, at`/v1/sessions/${id}`),
});
