import type { Context } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { ListedRole, RequestContext } from '../http/context.ts';
import type { Session, SignIn } from '../identity/sign-in/index.ts';
import type { Services } from '../pipeline/services.ts';
import type { Faults } from './faults.ts';
import type { Content } from './html.ts';
import { leaveResult, type Result } from './results.ts';

/** A form's or a query's fields. Those left blank are absent. */
export type Fields = Partial<Record<string, string>>;

export interface Address {
  path: string;
  query: Fields;
}

export interface Visit {
  c: Context;
  services: Services;
  signIn: SignIn;
  session: Session;
  caller: RequestContext;
  /** The path's `:id`. */
  id: string;
  /** The query of a GET, the form of a POST. */
  fields: Fields;
  faults: Faults;
  /** The page that is being read, or that the form was sent from. */
  address: Address;
  /** The database's clock. */
  now: Date;
  killSwitch: boolean;
  /** Null unless the operator holds the pipeline. */
  hold: { reason: string | null } | null;
  /** The page's script is asking, to bring the page up to date. */
  refreshing: boolean;
}

export type Section =
  'overview' | 'inbox' | 'agents' | 'activity' | 'pay' | 'people' | 'operator' | 'account';

export interface View {
  title: string;
  section?: Section;
  /** Where its section's link leads, if that is a filtered list. */
  sectionHref?: string | undefined;
  body: Content;
  /** Loads the wallet buttons. */
  wallets?: boolean;
  /** How often it looks for changes, if that reads the ledger and so must be rarer than usual. */
  paceSeconds?: number;
  status?: ContentfulStatusCode;
}

export interface PageRoute {
  method: 'GET' | 'POST';
  path: string;
  roles: readonly ListedRole[];
  handle(visit: Visit): Promise<View | Response>;
  /** The query parameters that it takes. Any other is refused by name. */
  query?: readonly string[];
  /** For a form or an export: the page that it is on, which is shown again with what is wrong. */
  page?: string;
  /** It shows what no agent's chain records, so the pulse cannot tell when it has changed. */
  alwaysFresh?(caller: RequestContext): boolean;
}

export const DECIDERS = ['approver', 'owner'] as const;
export const OWNER = ['owner'] as const;
export const PEOPLE = ['approver', 'owner', 'operator'] as const;

/** A path with a query, less its absent fields. */
export function link(path: string, fields: Fields): string {
  const given = Object.entries(fields).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

export const here = ({ address }: Visit): string => link(address.path, address.query);

export const goTo = ({ c }: Visit, path: string): Response => c.redirect(path, 303);

/** After a change: to the page that the form was on, or to `path`, which says what was done. */
export function done(visit: Visit, result: Result, path = here(visit)): Response {
  leaveResult(visit, result);
  return goTo(visit, path);
}
