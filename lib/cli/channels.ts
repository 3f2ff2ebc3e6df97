import { Account, Keypair, Operation, type Transaction, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { formatAmount } from '../core/amount.ts';
import type { Ledger } from '../stellar/ledger.ts';
import { spendableXlm } from '../stellar/spendable.ts';
import { CommandError, EXIT } from './exit.ts';
import { bidAt } from './ledger-server.ts';

/** An account's own two entries, and the channel key. */
const RESERVES_EACH = 3n;
export const TIMEOUT_SECONDS = 120;

export interface ChannelOrder {
  ledger: Ledger;
  networkPassphrase: string;
  funder: Keypair;
  channelKey: string;
  recovery: string | null;
  count: number;
  stroopsEach: bigint;
}

export interface ChannelPlan {
  addresses: string[];
  maxFee: bigint;
  /** Signs, with time bounds that begin now. */
  sign(): Transaction;
}

/**
 * One transaction makes every channel whole or none at all, so no XLM rests on a key that only this process
 * knows. The channel key meets only the low threshold: it can pay fees, and only the funder and the
 * recovery key can move the rest.
 */
export async function planChannels(order: ChannelOrder): Promise<ChannelPlan> {
  const { ledger, networkPassphrase, funder, channelKey, recovery, count, stroopsEach } = order;
  const address = funder.publicKey();
  const spenders = [...new Set([address, recovery ?? address])];
  const [{ baseReserve }, { goingRate }, { accounts }] = await Promise.all([
    ledger.head(),
    ledger.fees(),
    ledger.accounts([address], []),
  ]);
  const account = accounts.get(address);
  if (!account) throw new CommandError(`The funder ${address} is not on the ledger.`);

  const enough = (RESERVES_EACH + BigInt(spenders.length) + 2n) * baseReserve;
  if (stroopsEach < enough)
    throw new CommandError(
      `--xlm must be at least ${formatAmount(enough)}, for a channel’s reserve and its fees.`,
      EXIT.usage,
    );
  const bid = bidAt(goingRate);
  const maxFee = bid * BigInt(count * (2 + spenders.length));
  const [cost, spendable] = [stroopsEach * BigInt(count) + maxFee, spendableXlm(account, baseReserve)];
  if (cost > spendable)
    throw new CommandError(
      `The funder can spend ${formatAmount(spendable)} XLM, and this needs ${formatAmount(cost)}.`,
    );

  const channels = Array.from({ length: count }, () => Keypair.random());
  function sign(): Transaction {
    const builder = new TransactionBuilder(new Account(address, String(account?.sequence)), {
      fee: String(bid),
      networkPassphrase,
    });
    for (const source of channels.map((channel) => channel.publicKey())) {
      const thresholds = { masterWeight: 0, lowThreshold: 1, medThreshold: 2, highThreshold: 2 };
      builder
        .addOperation(
          Operation.createAccount({ destination: source, startingBalance: formatAmount(stroopsEach) }),
        )
        .addOperation(Operation.setOptions({ source, signer: { ed25519PublicKey: channelKey, weight: 1 } }));
      for (const key of spenders) {
        const signer = { ed25519PublicKey: key, weight: 2 };
        builder.addOperation(Operation.setOptions({ source, signer, ...thresholds }));
      }
    }
    const transaction = builder.setTimeout(TIMEOUT_SECONDS).build();
    transaction.sign(funder, ...channels);
    return transaction;
  }
  return { addresses: channels.map((channel) => channel.publicKey()), maxFee, sign };
}
