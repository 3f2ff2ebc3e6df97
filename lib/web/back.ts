import { faulty } from './faults.ts';
import { here, type Visit } from './page.ts';

// A row's link carries the list that it is in as `list`, so that its page leads back there, filter and all.

const LISTS = new Map([
  ['/activity', 'Activity'],
  ['/statement', 'Statement'],
  ['/agents', 'Agents'],
  ['/agents/', 'Agent'],
  ['/batches', 'Batches'],
  ['/batches/', 'Batch'],
  ['/tasks', 'Tasks'],
  ['/tasks/', 'Task'],
  ['/approvals/', 'Approval'],
]);

/** Nothing for a whole list, to which its rows lead back anyway. */
export const thisList = (visit: Visit): string | undefined =>
  visit.id !== '' || Object.keys(visit.address.query).length > 0 ? here(visit) : undefined;

export function cameFrom({ address }: Visit, usual: string): [href: string, label: string] {
  const href = address.query.list ?? usual;
  const [, page = ''] = /^(\/[a-z]+\/?)(?:(?<=\/)[\w-]{1,64})?(?:\?[!-~]*)?$/.exec(href) ?? [];
  const label = LISTS.get(page);
  if (!label) throw faulty({ list: 'The address leads back to a list that Purser does not have.' });
  return [href, label];
}
