import {
  Account,
  type Keypair,
  Operation,
  type Transaction,
  TransactionBuilder,
  xdr,
} from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { formatAmount } from '../../core/amount.ts';
import type { Call } from '../../kinds/calls.ts';
import { systemRuntime as runtime } from '../../core/runtime.ts';
import { land } from '../../stellar/land.ts';
import { sourceEntry } from '../../kinds/xdr/authorisation.ts';
import { hex } from '../../stellar/soroban/storage.ts';
import { toHostFunction } from '../../kinds/xdr/values.ts';
import { spendableXlm } from '../../stellar/spendable.ts';
import { CommandError, EXIT } from '../exit.ts';
import { bidAt } from '../ledger-server.ts';
import { readSecretKey } from '../secret-key.ts';
import type { Session } from '../session.ts';
import type { Network } from './network.ts';
import { KEY_VARIABLE, type SendOptions } from './options.ts';

const LIFETIME_SECONDS = 120;

export interface Sender extends Network {
  session: Session;
  key: Keypair;
  options: SendOptions;
}

export interface Step {
  /** Follows "To": "upload the code". */
  purpose: string;
  /** Its auth entries are made here, never taken from the server. */
  operation: xdr.Operation;
  /** What to do if it is not known whether it landed. */
  ifUnknown?: string;
}

export async function openSender(
  session: Session,
  network: Network,
  options: SendOptions,
  whose: string,
): Promise<Sender> {
  return { ...network, session, options, key: await readSecretKey(session.host, KEY_VARIABLE, whose) };
}

/** Authorises this call and nothing beneath it, for `source` or else for the key's own account. */
export const callOperation = (call: Call, source?: string): xdr.Operation =>
  Operation.invokeHostFunction({
    source,
    func: toHostFunction(call),
    auth: [sourceEntry({ ...call, calls: [] })],
  });

const simulationSchema = z.union([
  z.object({ error: z.string() }),
  z.object({ transactionData: z.base64() }),
]);

interface Terms {
  sequence: bigint;
  bid: bigint;
  sorobanData?: xdr.SorobanTransactionData;
}

const build = (
  { key, passphrase }: Sender,
  { operation }: Step,
  { sequence, bid, sorobanData }: Terms,
): Transaction =>
  new TransactionBuilder(new Account(key.publicKey(), String(sequence)), {
    fee: String(bid),
    networkPassphrase: passphrase,
    sorobanData,
  })
    .addOperation(operation)
    .setTimeout(LIFETIME_SECONDS)
    .build();

async function quote(sender: Sender, step: Step): Promise<Required<Terms> & { spendable: bigint }> {
  const { ledger, soroban, rpc, key } = sender;
  const [{ baseReserve }, { goingRate }, { accounts }] = await Promise.all([
    ledger.head(),
    soroban.fees(),
    ledger.accounts([key.publicKey()], []),
  ]);
  const account = accounts.get(key.publicKey());
  if (!account)
    throw new CommandError(`The key’s account, ${key.publicKey()}, is not on ${sender.name}. Fund it first.`);
  const terms = { sequence: account.sequence, bid: bidAt(goingRate) };
  const run = await rpc.call(
    'simulateTransaction',
    { transaction: build(sender, step, terms).toXdr() },
    simulationSchema,
  );
  if ('error' in run) {
    const why =
      /Error\(Contract, #\d+\)/.exec(run.error)?.[0] ?? run.error.split('\n', 1).join('').slice(0, 200);
    throw new CommandError(`It would fail to ${step.purpose}: ${why}`);
  }
  const sorobanData = xdr.SorobanTransactionData.fromXdr(run.transactionData, 'base64');
  return { ...terms, sorobanData, spendable: spendableXlm(account, baseReserve) };
}

/** Shows the cost, asks, and returns the transaction's hash once it has succeeded. */
export async function send(sender: Sender, step: Step): Promise<string> {
  const { session, key, name, options, ledger, pollMs } = sender;
  const terms = await quote(sender, step);
  const cost = terms.bid + terms.sorobanData.resourceFee;
  session.tell(`To ${step.purpose} costs ${key.publicKey()} at most ${formatAmount(cost)} XLM on ${name}.`);
  if (cost > terms.spendable)
    throw new CommandError(`That account can spend only ${formatAmount(terms.spendable)} XLM.`);
  await session.confirm('Go on?', options.yes);

  const transaction = build(sender, step, terms);
  transaction.sign(key);
  const txHash = hex(transaction.hash());
  session.tell(`Sending transaction ${txHash}`);
  const landing = await land(ledger, transaction, { runtime, pollMs, seconds: options.wait });
  if (landing.outcome === 'succeeded') return txHash;
  if (landing.outcome === 'refused')
    throw new CommandError(`The ledger refused the transaction (${landing.code}). Nothing was spent.`);
  if (landing.outcome === 'failed')
    throw new CommandError(`The transaction failed (${landing.code}). Only its fee was spent.`);
  const cure = step.ifUnknown ?? 'It is safe to run this again.';
  throw new CommandError(
    `The ledger has not shown the transaction, which can land for ${LIFETIME_SECONDS} s after it was sent. ${cure}`,
    EXIT.unknownOutcome,
  );
}
