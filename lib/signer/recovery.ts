import { Account, type Transaction, TransactionBuilder } from '@stellar/stellar-sdk/base';
import type { Pins } from '../kinds/pins.ts';
import type { RekeyRequest } from '../queue/messages.ts';
import { changeOfKeys, type RecoveryChange } from '../kinds/xdr/change-of-keys.ts';
import { type SignerCeilings, SignerRefusal } from './signer.ts';

const REKEY_SECONDS = 60;

/** Whatever is removed, the account is left with the key that signs this, and with the pinned key. */
export function checkRecoveryChange(
  { signer, replaces = [] }: RecoveryChange,
  ownKey: string,
  pins: Pins,
): void {
  if (signer === undefined ? !pins.recoveryDeclined : signer !== pins.recovery)
    throw new SignerRefusal('not_pinned', 'That is not the recovery address that this deployment pins.');
  if (replaces.some((key) => key === signer || key === ownKey))
    throw new SignerRefusal(
      'key_needed',
      'Neither the pinned recovery key nor the account’s own is removed.',
    );
}

/** A channel has no intents, so the signer builds this transaction itself. */
export function buildRekeying(
  request: RekeyRequest,
  channelKey: string,
  { networkPassphrase, pins, maxFee, maxTimeoutSeconds }: SignerCeilings,
  now: number,
): Transaction {
  const { address, sequence, weight } = request;
  if (request.network !== networkPassphrase)
    throw new SignerRefusal('wrong_network', 'The request is for another network than this signer’s.');
  checkRecoveryChange(request, channelKey, pins);
  const operations = changeOfKeys(address, request, weight);
  const builder = new TransactionBuilder(new Account(address, sequence), {
    networkPassphrase,
    fee: String(maxFee / BigInt(operations.length)),
    timebounds: { minTime: 0, maxTime: Math.floor(now / 1000) + Math.min(REKEY_SECONDS, maxTimeoutSeconds) },
  });
  for (const operation of operations) builder.addOperation(operation);
  return builder.build();
}
