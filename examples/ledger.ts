import { setTimeout as sleep } from 'node:timers/promises';
import { type Keypair, type Transaction, TransactionBuilder, type xdr } from '@stellar/stellar-sdk/base';
import { Api, Server } from '@stellar/stellar-sdk/rpc';

const FEE = '10000';
const TIMEOUT_SECONDS = 30;
const POLL_MS = 50;

/** A payee’s way to the ledger. `feePayer` is the account from which it submits. */
export class Ledger {
  readonly url: string;
  readonly rpc: Server;
  readonly passphrase: string;
  readonly feePayer: Keypair;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(url: string, passphrase: string, feePayer: Keypair) {
    this.url = url;
    this.rpc = new Server(`${url}/rpc`, { allowHttp: true });
    this.passphrase = passphrase;
    this.feePayer = feePayer;
  }

  /** An account sends one transaction at a time. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  async build(operation: xdr.Operation, source = this.feePayer): Promise<Transaction> {
    const account = await this.rpc.getAccount(source.publicKey());
    return new TransactionBuilder(account, { fee: FEE, networkPassphrase: this.passphrase })
      .addOperation(operation)
      .setTimeout(TIMEOUT_SECONDS)
      .build();
  }

  /** Its hash once it has succeeded, or null if it was refused, failed or never landed. */
  async submit(transaction: Transaction): Promise<string | null> {
    const { status, hash } = await this.rpc.sendTransaction(transaction);
    if (status !== 'PENDING') return null;
    for (let waited = 0; waited < TIMEOUT_SECONDS * 1000; waited += POLL_MS) {
      const found = await this.rpc.getTransaction(hash);
      if (found.status !== Api.GetTransactionStatus.NOT_FOUND)
        return found.status === Api.GetTransactionStatus.SUCCESS ? hash : null;
      await sleep(POLL_MS);
    }
    return null;
  }
}
