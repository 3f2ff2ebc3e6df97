import { SignerKey } from '@stellar/stellar-sdk/base';
import type { xdr } from '@stellar/stellar-sdk/base';
import type { Account, Trustline } from './entries.ts';
import { addressOf, assetName, textOf } from './names.ts';

type HolderData = Extract<xdr.LedgerEntryData, { type: 'account' | 'trustline' }>;

/** An XDR account or trustline in the sandbox's form. */
export function readHolder(data: HolderData, modified: number): Account | Trustline {
  const { accountId, balance, flags, ext } = data.value;
  const { buying, selling } = ext.type === 'v1' ? ext.v1.liabilities : { buying: 0n, selling: 0n };
  const common = { owner: addressOf(accountId), modified, balance, flags, buying, selling };
  if (data.type === 'trustline') {
    return {
      ...common,
      kind: 'trustline',
      asset: assetName(data.value.asset) ?? '',
      limit: data.value.limit,
    };
  }
  const account = data.value;
  const v2 =
    account.ext.type === 'v1' && account.ext.v1.ext.type === 'v2' ? account.ext.v1.ext.v2 : undefined;
  const v3 = v2?.ext.type === 'v3' ? v2.ext.v3 : undefined;
  const [masterWeight = 0, low = 0, medium = 0, high = 0] = account.thresholds.toBytes();
  return {
    ...common,
    kind: 'account',
    sequence: account.seqNum,
    sequenceLedger: v3?.seqLedger ?? 0,
    sequenceTime: Number(v3?.seqTime ?? 0),
    subentries: account.numSubEntries,
    sponsoring: v2?.numSponsoring ?? 0,
    sponsored: v2?.numSponsored ?? 0,
    inflationDestination: account.inflationDest && addressOf(account.inflationDest),
    homeDomain: textOf(account.homeDomain),
    masterWeight,
    thresholds: { low, medium, high },
    signers: account.signers.map(({ key, weight }, index) => {
      const sponsor = v2?.signerSponsoringIDs[index];
      return {
        key: SignerKey.encodeSignerKey(key),
        weight,
        sponsor: sponsor ? addressOf(sponsor) : undefined,
      };
    }),
  };
}
