import { xdr } from '@stellar/stellar-sdk/base';

/** The lifetimes are those of contracts/host/src/network.rs. Nothing here uses the other figures. */
const STATE_ARCHIVAL = xdr.LedgerEntryData.configSetting(
  xdr.ConfigSettingEntry.configSettingStateArchival(
    new xdr.StateArchivalSettings({
      maxEntryTtl: 3_110_400,
      minTemporaryTtl: 17_280,
      minPersistentTtl: 2_073_600,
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
