import { formatAmount } from '../core/amount.ts';
import type { LedgerAccount } from '../stellar/ledger.ts';
import type { Rescue } from '../stellar/recovery/rescue.ts';
import { rivalsOf } from '../stellar/recovery/signers.ts';
import { type Destination, movable } from '../stellar/recovery/steps.ts';
import { canRecover } from '../stellar/spendable.ts';
import { indent } from './text.ts';

export interface AccountReport {
  address: string;
  /** `lost` means that someone else removed the recovery key, or merged the account, during the run. */
  state: 'merged' | 'locked' | 'not_locked' | 'lost';
  /** By asset, as last read. */
  left: Record<string, string>;
  problems: string[];
}

function heldBack(account: LedgerAccount, to: Destination | null): string[] {
  return [...account.trustlines].flatMap(([asset, line]) => {
    const obstacle = to && line.balance > 0n && movable(asset, line, to).obstacle;
    return obstacle ? `${asset} stays: ${obstacle}.` : [];
  });
}

const balancesOf = ({ balance, trustlines }: LedgerAccount): Record<string, string> =>
  Object.fromEntries([
    ['XLM', formatAmount(balance)],
    ...[...trustlines].flatMap(([asset, line]) =>
      line.balance > 0n ? [[asset, formatAmount(line.balance)]] : [],
    ),
  ]);

const balanceLines = (balances: Record<string, string>): string[] =>
  Object.entries(balances).map(([asset, amount]) => `holds ${amount} ${asset}`);

export const planLines = (account: LedgerAccount, key: string, to: Destination | null): string[] => [
  account.address,
  ...indent([
    ...rivalsOf(account, key).map(
      (rival) => `locks out ${rival === account.address ? 'its own key' : rival}`,
    ),
    ...balanceLines(balancesOf(account)),
    ...heldBack(account, to),
  ]),
];

export function reportOf(rescue: Rescue, key: string, to: Destination | null): AccountReport {
  const { address, account } = rescue;
  if (!account) {
    const problems = rescue.mergeSent ? [] : ['Someone else merged it.'];
    return { address, state: rescue.mergeSent ? 'merged' : 'lost', left: {}, problems };
  }
  const left = balancesOf(account);
  if (!canRecover(account, key))
    return { address, state: 'lost', left, problems: ['Someone has taken away the recovery key’s weight.'] };
  const state = rivalsOf(account, key).length === 0 ? 'locked' : 'not_locked';
  const failures = [...rescue.failures].map(([name, codes]) => `${name} failed: ${codes.at(-1)}.`);
  const unseen = account.subentries - account.trustlines.size - 1 + account.sponsoring;
  const problems = [
    ...(rescue.unfinished === null ? [] : [rescue.unfinished]),
    ...(to || state === 'not_locked' ? failures : []),
    ...heldBack(account, to),
    ...(to && state === 'locked' && unseen > 0
      ? [
          `It has ${unseen} other entries: offers, data, sponsorships, or assets that --asset must name to RPC.`,
        ]
      : []),
  ];
  return { address, state, left, problems };
}

export const reportLines = ({ address, state, left, problems }: AccountReport): string[] => [
  `${address}  ${state.replace('_', ' ')}`,
  ...indent([...balanceLines(left), ...problems]),
];
