import type { Context } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { ListedRole, RequestContext } from '../http/context.ts';
import type { Session, SignIn } from '../identity/sign-in/index.ts';
import { localPath } from '../identity/sign-in/site.ts';
import { parseOrRefuse, type Refusal } from '../core/refusal.ts';
import type { Services } from '../pipeline/services.ts';
import type { PageRequest } from '../db/page.ts';
import { pageQuery } from '../wire/pages.ts';
import type { Content } from './html.ts';

/** A form's or a query's fields. Those left blank are absent. */
export type Fields = Partial<Record<string, string>>;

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
  /** The database's clock. */
  now: Date;
  killSwitch: boolean;
  /** Why Purser has held itself. */
  restored: string | null;
  /** The page's script is asking, to update the regions marked `data-live`. */
  refreshing: boolean;
}

export type Section = 'inbox' | 'agents' | 'activity' | 'pay' | 'people' | 'operator' | 'account';

export interface View {
  title: string;
  section?: Section;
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
  /** Shows the form again, as it was filled in, with what is wrong. */
  onRefusal?(visit: Visit, refusal: Refusal): Promise<View>;
}

export const DECIDERS = ['approver', 'owner'] as const;
export const OWNER = ['owner'] as const;
export const PEOPLE = ['approver', 'owner', 'operator'] as const;

/** A path with a query, less its absent fields. */
export function link(path: string, fields: Fields): string {
  const given = Object.entries(fields).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

/** A list's page, from a query's `cursor`. */
export const pageFrom = ({ cursor }: Fields, limit: number): PageRequest =>
  parseOrRefuse(pageQuery, { cursor, limit }, 'invalid_request');

/** After a change: back to the page that the form names, else to `path`. */
export const goTo = ({ c, fields }: Visit, path: string): Response =>
  c.redirect(fields.back === undefined ? path : localPath(fields.back), 303);
