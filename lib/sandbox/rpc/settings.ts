import { xdr } from '@stellar/stellar-sdk/base';
import { MAX_TTL, MIN_PERSISTENT_TTL } from '../soroban/lifetimes.ts';

/** The lifetimes are those of contracts/host/src/network.rs. Nothing here uses the other figures. */
const STATE_ARCHIVAL = xdr.LedgerEntryData.configSetting(
  xdr.ConfigSettingEntry.configSettingStateArchival(
    new xdr.StateArchivalSettings({
      maxEntryTtl: MAX_TTL,
      minTemporaryTtl: 17_280,
      minPersistentTtl: MIN_PERSISTENT_TTL,
      persistentRentRateDenominator: 0n,
      tempRentRateDenominator: 0n,
      maxEntriesToArchive: 0,
      liveSorobanStateSizeWindowSampleSize: 0,
      liveSorobanStateSizeWindowSamplePeriod: 0,
      evictionScanSize: 0,
      startingEvictionScanLevel: 0,
    }),
  ),
);

/** The one network setting that is served as a ledger entry. */
export const settingAt = (key: xdr.LedgerKey): xdr.LedgerEntryData | null =>
  key.type === 'configSetting' && key.value.configSettingId.name === 'configSettingStateArchival'
    ? STATE_ARCHIVAL
    : null;
