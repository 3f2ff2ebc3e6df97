import type { Network } from '../network.ts';
import { accountResource } from './accounts.ts';
import type { Json } from './format.ts';
import { readLimit } from './paging.ts';
import { badField, validAddress } from './problems.ts';

/** `/accounts?signer=`, in ascending order of address. A master key counts while it has weight. */
export function accountsBySigner(network: Network, url: URL): Json {
  const read = (name: string): string => url.searchParams.get(name) ?? '';
  const signer = validAddress('signer', read('signer'));
  const limit = readLimit(url);
  if (!['', 'asc'].includes(read('order'))) throw badField('order', 'the sandbox lists accounts only as asc');

  const accounts = network.state
    .owners()
    .filter((address) => address > read('cursor'))
    .toSorted()
    .flatMap((address) => network.state.account(address) ?? [])
    .filter(({ owner, masterWeight, signers }) =>
      owner === signer ? masterWeight > 0 : signers.some(({ key }) => key === signer),
    )
    .slice(0, limit);
  const next = new URL(url);
  next.searchParams.set('cursor', accounts.at(-1)?.owner ?? read('cursor'));
  return {
    _links: { self: { href: url.href }, next: { href: next.href } },
    _embedded: { records: accounts.map((account) => accountResource(network, account, url.origin)) },
  };
}
