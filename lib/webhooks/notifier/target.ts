import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

/** Only ordinary global addresses pass, so IPv4 wrapped in IPv6 in any of its ways does not. */
export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  return address.range() === 'unicast' && (address.kind() === 'ipv4' || address.match(GLOBAL_IPV6));
}

/** The address, if the URL's host is one. The URL parser has already read forms such as 0x7f.1. */
export function literalAddress({ hostname }: URL): string | null {
  const bare = hostname.replace(/^\[|\]$/g, '');
  return isIP(bare) ? bare : null;
}

const LOCAL_NAME = /^[^.]*\.?$|\.(?:localhost|local|internal)\.?$/;

/** What can be told from the URL alone. What its name resolves to is checked at each attempt. */
export function targetProblem(url: URL, allowPrivateTargets: boolean): string | null {
  if (url.username || url.password) return 'must not hold a user name or password';
  if (allowPrivateTargets) return null;
  if (url.protocol !== 'https:') return 'must use https';
  const address = literalAddress(url);
  const isPrivate = address === null ? LOCAL_NAME.test(url.hostname) : !isPublicAddress(address);
  return isPrivate ? 'must be a public host, not a private, loopback or link-local one' : null;
}
