import type { Context, Hono } from 'hono';
import type { Services } from '../../pipeline/services.ts';
import type { RequestContext } from '../../http/context.ts';
import type { SignInMethod } from '../../wire/people.ts';
import type { AccessSettings } from '../settings.ts';
import { otherOwners } from './approvers.ts';
import { type Browser, createBrowser } from './browser.ts';
import { createChallenges } from './challenges.ts';
import { createIdentify } from './identities.ts';
import { createOidc } from './oidc.ts';
import { createPeople, type People } from './people.ts';
import { createSessions, type Sessions } from './sessions.ts';
import { knownSite, takesPasskeys } from './site.ts';
import type { Parts } from './steps.ts';
import { keyProof } from './proof.ts';

export type { Session } from './browser.ts';

const JWT = /^ey[\w-]+\.[\w-]+\.[\w-]+$/;

export interface SignIn extends People, Pick<Browser, 'session' | 'authoriseChange' | 'ownersToChoose'> {
  /** The same people, written through the services that `createOnce` gives. */
  peopleIn(services: Services): People;
  /** Which ways of signing in work at the address that this request came to. */
  methods(c: Context): Record<SignInMethod, boolean>;
  /** An owner gets those of all its people; anyone else gets their own. */
  listSessions: Sessions['list'];
  revokeSession: Sessions['revoke'];
  /** The holder of a bearer token: a key, the OIDC provider's token or a wallet's. Never of a cookie's value. */
  bearer(token: string, ownerId?: string): Promise<RequestContext | null>;
  /** The other owners that have named this approver's wallet or OIDC subject. */
  otherOwners(caller: RequestContext): Promise<string[]>;
  /** The keys in the settings. They have no shape by which the search for secrets would know them. */
  ownKeys: readonly string[];
  /** What the endpoints behind the sign-in page are made from. */
  parts: Parts & { oidcSteps: Hono };
}

export function createSignIn(services: Services, access: AccessSettings): SignIn {
  const identify = createIdentify(services.db, access);
  const sessions = createSessions(services, access, identify);
  const browser = createBrowser(access, sessions);
  const parts = { services, access, identify, sessions, browser, challenges: createChallenges(services) };
  const oidc = createOidc(parts);

  return {
    ...createPeople(services, access),
    peopleIn: (given) => createPeople(given, access),
    session: (c) => browser.session(c),
    authoriseChange: (c) => browser.authoriseChange(c),
    ownersToChoose: (c) => browser.ownersToChoose(c),
    methods(c) {
      const site = knownSite(c, access);
      return {
        key: true,
        oidc: site !== null && access.oidc?.clientId !== undefined,
        wallet: site !== null,
        passkey: site !== null && takesPasskeys(site),
      };
    },
    listSessions: (caller, page) => sessions.list(caller, page),
    revokeSession: (caller, id) => sessions.revoke(caller, id),
    otherOwners: (caller) => otherOwners(services.db.sql, caller),
    async bearer(token, ownerId) {
      const byKey = await identify(keyProof(token));
      if (byKey || !JWT.test(token)) return byKey;
      return (await sessions.find('api', token))?.caller ?? oidc.bearer(token, ownerId);
    },
    ownKeys: [...access.ownerKeys.map(({ key }) => key), ...access.operatorKeys],
    parts: { ...parts, oidcSteps: oidc.steps },
  };
}
