import { createHash } from 'node:crypto';
import { Account, Keypair, Operation, TransactionBuilder, type xdr } from '@stellar/stellar-sdk/base';
import { namedAssets } from '../../core/asset.ts';
import { atMost } from '../../core/at-most.ts';
import { PASSPHRASES } from '../../core/networks.ts';
import { Refusal } from '../../core/refusal.ts';
import type { Runtime } from '../../core/runtime.ts';
import { toAsset } from '../../kinds/xdr/assets.ts';
import type { Faucet } from '../../pipeline/services.ts';
import { fundByFriendbot } from '../../stellar/friendbot.ts';
import { land } from '../../stellar/land.ts';
import type { Ledger } from '../../stellar/ledger.ts';
import { practiceOffers } from './practice-market.ts';

// The sandbox's USDC and EURC. Like friendbot's, these keys follow from public words, so nothing is stored, and
// they sign for no other network.

export const practiceKey = (name: string): Keypair =>
  Keypair.fromRawEd25519Seed(createHash('sha256').update(`purser/practice-${name}`).digest());

const ASSETS = Object.values(namedAssets(PASSPHRASES.sandbox));
const TIMEOUT_SECONDS = 20;
const POLL_MS = 100;
const FEE = '1000';
const TRIES = 3;

export interface Practice {
  faucet: Faucet;
  /** Creates the account, and lets it hold the practice assets. Safe to repeat. */
  open(key: Keypair): Promise<void>;
  /** Has the issuer trade the practice assets for XLM and for each other. Safe to repeat. */
  openMarket(): Promise<void>;
}

export function practiceOn(ledger: Ledger, friendbotUrl: string, runtime: Runtime): Practice {
  const issuer = practiceKey('issuer');
  const create = (key: Keypair): Promise<void> => fundByFriendbot({ url: friendbotUrl }, key.publicKey());

  async function send(key: Keypair, operations: xdr.Operation[], tries = TRIES): Promise<void> {
    const address = key.publicKey();
    const { sequence = 0n } = (await ledger.accounts([address], [])).accounts.get(address) ?? {};
    const builder = new TransactionBuilder(new Account(address, String(sequence)), {
      fee: FEE,
      networkPassphrase: PASSPHRASES.sandbox,
      timebounds: { minTime: 0, maxTime: 0 },
    });
    for (const operation of operations) builder.addOperation(operation);
    const transaction = builder.build();
    transaction.sign(key);
    const landing = await land(ledger, transaction, { runtime, pollMs: POLL_MS, seconds: TIMEOUT_SECONDS });
    if (landing.outcome === 'succeeded') return;
    // Another process on this sandbox may have taken the sequence number.
    if (landing.outcome === 'refused' && tries > 1) return send(key, operations, tries - 1);
    const why = 'code' in landing ? landing.code : 'no answer';
    throw new Refusal(409, 'faucet_failed', `The sandbox did not take the transaction: ${why}.`);
  }

  // The issuer sends one transaction in each ledger.
  const inTurn = atMost(1);

  return {
    faucet(addresses, asset, amount) {
      const pay = (destination: string): xdr.Operation =>
        Operation.payment({ destination, asset: toAsset(asset), amount });
      return inTurn(() => send(issuer, addresses.map(pay)));
    },
    async openMarket() {
      const address = issuer.publicKey();
      const isOpen = async (): Promise<boolean> =>
        !!(await ledger.accounts([address], [])).accounts.get(address)?.subentries;
      if (await isOpen()) return;
      await create(issuer);
      await send(issuer, practiceOffers()).catch(async (error: unknown) => {
        // Another process on this sandbox may have opened it meanwhile.
        if (!(await isOpen())) throw error;
      });
    },
    async open(key) {
      const address = key.publicKey();
      const held = (await ledger.accounts([address], ASSETS)).accounts.get(address)?.trustlines;
      if (ASSETS.every((asset) => held?.has(asset))) return;
      await Promise.all([create(key), create(issuer)]);
      await send(
        key,
        ASSETS.map((asset) => Operation.changeTrust({ asset: toAsset(asset) })),
      );
    },
  };
}
