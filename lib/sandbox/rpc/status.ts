import { distribution, recentFees } from '../fees.ts';
import { ledgerCloseMeta, ledgerHash, headerXdr } from '../ledger-xdr.ts';
import { FEE_STATS_LEDGERS } from '../network.ts';
import { findHost } from '../soroban/host.ts';
import { ledgerRange, method, retentionOf } from './method.ts';

export const getHealth = method({}, (network) => ({
  status: 'healthy',
  ...ledgerRange(network, String),
  ledgerRetentionWindow: retentionOf(network),
}));

export const getNetwork = method({}, ({ settings }, _, origin) => ({
  friendbotUrl: `${origin}/friendbot`,
  passphrase: settings.passphrase,
  protocolVersion: settings.protocolVersion,
}));

export const getVersionInfo = method({}, ({ settings }) => ({
  version: 'purser-sandbox',
  commitHash: '',
  buildTimestamp: '',
  captiveCoreVersion: findHost(settings.hostBinary) ? 'purser-sandbox' : 'purser-sandbox without purser-host',
  protocolVersion: settings.protocolVersion,
}));

export const getLatestLedger = method({}, (network) => {
  const { sequence, closeTime } = network.history.latest;
  return {
    id: ledgerHash(network, sequence),
    protocolVersion: network.settings.protocolVersion,
    sequence,
    closeTime: String(closeTime),
    headerXdr: headerXdr(network, sequence),
    metadataXdr: ledgerCloseMeta(network, sequence),
  };
});

export const getFeeStats = method({}, (network) => {
  const { charged, transactions, ledgers: ledgerCount } = recentFees(network, FEE_STATS_LEDGERS);
  // Contracts and payments bid for the same room here, so they have one going rate.
  const inclusionFee = { ...distribution(charged), transactionCount: String(transactions), ledgerCount };
  return { sorobanInclusionFee: inclusionFee, inclusionFee, latestLedger: network.history.latest.sequence };
});
