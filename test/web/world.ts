import { randomBytes } from 'node:crypto';
import { StrKey } from '@stellar/stellar-sdk/base';
import { eq } from 'drizzle-orm';
import { intents } from '../../lib/db/schema/intents.ts';

/** Figures that occur nowhere else, so that any of them in a reply is a leak. */
export const LIMITS = { maxTxAmount: '7319.37', dailySpendingLimit: '86421.93', approvalThreshold: '413.79' };
export const UNUSED_PAYEE = 'Never Paid Ltd';

export const HOSTILE = '=1+1<img src=x onerror=alert(1)>"\'\u202E\u001B[2J';
export const HOSTILE_MEMO = '=<b>"\u202E\u001B[2J';

/** A funded address that starts as `address` does. */
export function lookAlikeOf({ sandbox }, address) {
  const bytes = Buffer.concat([StrKey.decodeEd25519PublicKey(address).slice(0, 5), randomBytes(27)]);
  const twin = StrKey.encodeEd25519PublicKey(bytes);
  sandbox.fund(twin);
  return twin;
}

/** Sets what only a model's proposal, or minutes of failures, would bring about. */
export const setStored = ({ services }, id, changes) =>
  services.db.sql.update(intents).set(changes).where(eq(intents.id, id));

/** Signs in with a key, and then sends what a browser would. */
export async function signedIn({ url }, key) {
  const send = async (method, path, fields, headers) => {
    const response = await fetch(url + path, {
      method,
      redirect: 'manual',
      headers: { origin: url, cookie: [...jar].map((pair) => pair.join('=')).join('; '), ...headers },
      body: fields && new URLSearchParams(fields),
    });
    for (const set of response.headers.getSetCookie()) jar.set(...set.split(';')[0].split('='));
    return {
      status: response.status,
      headers: response.headers,
      location: response.headers.get('location'),
      text: await response.text(),
    };
  };
  const jar = new Map();
  if (key) await send('POST', '/sign-in/key', { key });
  const csrf = key ? hiddenFields((await send('GET', '/account')).text).csrf : '';
  return {
    get: (path, headers) => send('GET', path, undefined, headers),
    /** The page's words. */
    read: async (path) => textOf((await send('GET', path)).text),
    post: (path, fields, headers) => send('POST', path, { csrf, ...fields }, headers),
  };
}

export const hiddenFields = (page) =>
  Object.fromEntries(
    [...page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map(([, name, value]) => [
      name,
      value.replaceAll('&amp;', '&'),
    ]),
  );

export const textOf = (markup) =>
  markup
    .replace(/<\/?(?:span|bdi)\b[^>]*>/g, '')
    .replace(/<[^>]*>/g, ' ')
    .replace(/\s+/g, ' ');

/** By field, what a page says is wrong beside it. */
export const faultsOn = ({ text }) =>
  Object.fromEntries(
    [...text.matchAll(/id="fault-([\w-]+)">([^<]*)/g)].map(([, name, fault]) => [name, fault]),
  );

/** Where the link with these words leads. */
export const hrefOf = ({ text }, label) =>
  [...text.matchAll(/<a [^>]*href="([^"]*)"[^>]*>([^]*?)<\/a/g)]
    .find(([, , inside]) => textOf(inside).trim() === label)?.[1]
    .replaceAll('&amp;', '&');

export const rowsOn = ({ text }) => [...text.matchAll(/id="row-([\w-]+)"/g)].map(([, id]) => id);
