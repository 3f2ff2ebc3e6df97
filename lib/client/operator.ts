import { type List, list } from './paging.ts';
import { at, create, get, put, remove, type Send } from './transport.ts';
import type * as T from './types.ts';

export interface Operator {
  status(): Promise<T.Status>;
  killSwitch(): Promise<T.KillSwitch>;
  setKillSwitch(state: { engaged: boolean; reason?: string }): Promise<T.KillSwitch>;
  hold(): Promise<T.Hold>;
  setHold(state: { engaged: boolean; reason?: string }): Promise<T.Hold>;
  deadLetters(): List<T.Intent>;
  /** The deployment’s own chain. */
  activity(): List<T.ActivityRecord>;
}

export const operatorOf = (send: Send): Operator => ({
  status: () => get(send, '/v1/status'),
  killSwitch: () => get(send, '/v1/kill-switch'),
  setKillSwitch: (body) => put(send, '/v1/kill-switch', body),
  hold: () => get(send, '/v1/hold'),
  setHold: (body) => put(send, '/v1/hold', body),
  deadLetters: () => list(send, '/v1/dead-letters'),
  activity: () => list(send, '/v1/activity'),
});

export interface Lanes {
  list(): List<T.Lane>;
  /** The address of the key that signs for every channel. Null while it is being made: ask again. */
  key(): Promise<string | null>;
  add(address: string): Promise<void>;
  remove(address: string): Promise<void>;
}

export const lanesOf = (send: Send): Lanes => ({
  list: () => list(send, '/v1/lanes'),
  key: async () =>
    (await send<{ address: string | null }>({ method: 'POST', path: '/v1/lanes/key', effect: 'idempotent' }))
      .body.address,
  async add(address) {
    await create(send, '/v1/lanes', { address });
  },
  remove: async (address) => remove(send, at`/v1/lanes/${address}`),
});
