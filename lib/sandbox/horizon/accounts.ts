import { ACCOUNT_FLAG, TRUST_FLAG, XLM } from '../entries.ts';
import type { Account, Trustline } from '../entries.ts';
import type { Network } from '../network.ts';
import { assetFields, decimal, links, PAGED, timestamp } from './format.ts';
import type { Json } from './format.ts';

const SIGNER_TYPES: Record<string, string> = {
  G: 'ed25519_public_key',
  T: 'preauth_tx',
  X: 'sha256_hash',
  P: 'ed25519_signed_payload',
};

const amounts = ({ balance, buying, selling }: Account | Trustline): Json => ({
  balance: decimal(balance),
  buying_liabilities: decimal(buying),
  selling_liabilities: decimal(selling),
});

function trustlineBalance(line: Trustline): Json {
  return {
    ...amounts(line),
    limit: decimal(line.limit),
    last_modified_ledger: line.modified,
    is_authorized: Boolean(line.flags & TRUST_FLAG.authorized),
    is_authorized_to_maintain_liabilities: Boolean(
      line.flags & (TRUST_FLAG.authorized | TRUST_FLAG.maintainLiabilities),
    ),
    is_clawback_enabled: line.flags & TRUST_FLAG.clawback ? true : undefined,
    sponsor: line.sponsor,
    ...assetFields(line.asset),
  };
}

export function accountResource({ state, history }: Network, account: Account, origin: string): Json {
  const { owner, flags, thresholds } = account;
  const owned = state.ownedBy(owner);
  const path = `/accounts/${owner}`;
  const lists = ['transactions', 'operations', 'payments', 'effects', 'offers', 'trades'];
  return {
    _links: links(origin, {
      self: path,
      ...Object.fromEntries(lists.map((list) => [list, `${path}/${list}${PAGED}`])),
      data: `${path}/data/{key}`,
    }),
    id: owner,
    account_id: owner,
    sequence: String(account.sequence),
    sequence_ledger: account.sequenceLedger || undefined,
    sequence_time: account.sequenceLedger ? String(account.sequenceTime) : undefined,
    subentry_count: account.subentries,
    inflation_destination: account.inflationDestination ?? undefined,
    home_domain: account.homeDomain || undefined,
    last_modified_ledger: account.modified,
    last_modified_time: timestamp(history.closeTime(account.modified)),
    thresholds: {
      low_threshold: thresholds.low,
      med_threshold: thresholds.medium,
      high_threshold: thresholds.high,
    },
    flags: {
      auth_required: Boolean(flags & ACCOUNT_FLAG.required),
      auth_revocable: Boolean(flags & ACCOUNT_FLAG.revocable),
      auth_immutable: Boolean(flags & ACCOUNT_FLAG.immutable),
      auth_clawback_enabled: Boolean(flags & ACCOUNT_FLAG.clawback),
    },
    balances: [
      ...owned.filter((entry) => entry.kind === 'trustline').map(trustlineBalance),
      { ...amounts(account), ...assetFields(XLM) },
    ],
    signers: [...account.signers, { key: owner, weight: account.masterWeight, sponsor: undefined }].map(
      ({ key, weight, sponsor }) => ({
        weight,
        key,
        type: SIGNER_TYPES[key.charAt(0)],
        sponsor,
      }),
    ),
    data: Object.fromEntries(
      owned.filter((entry) => entry.kind === 'data').map(({ name, value }) => [name, value]),
    ),
    num_sponsoring: account.sponsoring,
    num_sponsored: account.sponsored,
    sponsor: account.sponsor,
    paging_token: owner,
  };
}
