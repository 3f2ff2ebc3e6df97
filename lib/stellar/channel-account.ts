import { Account, Keypair, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import type { Runtime } from '../core/runtime.ts';
import { land } from './land.ts';
import type { Ledger } from './ledger.ts';

const TIMEOUT_SECONDS = 60;
const POLL_MS = 500;
const BID = '10000';

export interface ChannelSetup {
  ledger: Ledger;
  runtime: Runtime;
  networkPassphrase: string;
  channelKey: string;
  recovery: string | null;
  /** Creates the account, with enough XLM for its reserve and its fees. */
  fund(address: string): Promise<void>;
}

/**
 * Makes an account that only the channel key and the recovery key can sign for, and returns its address. The account's own
 * key lives just long enough to switch itself off, so this is for free XLM: a crash strands it.
 */
export async function createChannelAccount(setup: ChannelSetup): Promise<string> {
  const { ledger, runtime, networkPassphrase, channelKey, recovery } = setup;
  const keypair = Keypair.random();
  const address = keypair.publicKey();
  await setup.fund(address);
  const account = (await ledger.accounts([address], [])).accounts.get(address);
  if (!account) throw new Error('The funded channel account is not on the ledger yet.');

  const builder = new TransactionBuilder(new Account(address, account.sequence.toString()), {
    fee: BID,
    networkPassphrase,
  });
  if (recovery)
    builder.addOperation(Operation.setOptions({ signer: { ed25519PublicKey: recovery, weight: 1 } }));
  const transaction = builder
    .addOperation(
      Operation.setOptions({ masterWeight: 0, signer: { ed25519PublicKey: channelKey, weight: 1 } }),
    )
    .setTimeout(TIMEOUT_SECONDS)
    .build();
  transaction.sign(keypair);
  const landing = await land(ledger, transaction, { runtime, pollMs: POLL_MS, seconds: TIMEOUT_SECONDS });
  if (landing.outcome === 'succeeded') return address;
  const why = 'code' in landing ? landing.code : 'it timed out';
  throw new Error(`The channel account’s set-up did not succeed: ${why}.`);
}
