import {
  Address,
  Keypair,
  Operation,
  scValToNative,
  StrKey,
  Transaction,
  TransactionBuilder,
  type xdr,
} from '@stellar/stellar-sdk/base';
import { Api, assembleTransaction } from '@stellar/stellar-sdk/rpc';
import { Errors, Method, z } from 'mppx';
import type { Ledger } from '../ledger.ts';

// The server's side of draft-stellar-charge-00, as a method for mppx. That has already checked that the challenge
// is this server's own, for these terms, and has not expired.

const NO_SOURCE = StrKey.encodeEd25519PublicKey(new Uint8Array(32));
const SECONDS_PER_LEDGER = 5;

const charge = Method.from({
  name: 'stellar',
  intent: 'charge',
  schema: {
    request: z.object({
      amount: z.string(),
      currency: z.string(),
      recipient: z.string(),
      methodDetails: z.object({ network: z.string(), feePayer: z.boolean() }),
    }),
    credential: {
      payload: z.union([
        z.object({ type: z.literal('transaction'), transaction: z.string() }),
        z.object({ type: z.literal('hash'), hash: z.string() }),
      ]),
    },
  },
});

type Terms = z.output<typeof charge.schema.request>;

class SettlementFailedError extends Errors.PaymentError {
  override readonly name = 'SettlementFailedError';
  readonly title = 'Settlement Failed';
  readonly type = 'https://paymentauth.org/problems/settlement-failed';

  constructor() {
    super('The ledger did not take the payment.');
  }
}

function check(holds: unknown, reason: string): asserts holds {
  if (!holds) throw new Errors.VerificationFailedError({ reason });
}

function decode(envelopeXdr: string, { passphrase }: Ledger): Transaction {
  try {
    const transaction = TransactionBuilder.fromXdr(envelopeXdr, passphrase);
    return transaction instanceof Transaction ? transaction : transaction.innerTransaction;
  } catch {
    throw new Errors.VerificationFailedError({ reason: 'it is not a transaction' });
  }
}

interface Transfer {
  from: string;
  func: xdr.HostFunction;
  auth: xdr.SorobanAuthorizationEntry[];
}

/** Its one operation, which must be the transfer that was asked for. */
function transferIn({ operations: [operation, ...others] }: Transaction, terms: Terms): Transfer {
  check(operation?.type === 'invokeHostFunction' && others.length === 0, 'it must be one contract call');
  const { func, auth = [] } = operation;
  check(func.type === 'hostFunctionTypeInvokeContract', 'it must be one contract call');
  const { contractAddress, functionName, args } = func.value;
  check(String(Address.fromScAddress(contractAddress)) === terms.currency, 'it is for another currency');
  check(String(functionName) === 'transfer' && args.length === 3, 'it must call transfer');
  const [from, to, amount] = args.map((each) => scValToNative(each));
  check(to === terms.recipient, 'it pays another recipient');
  check(args[2]?.type === 'scvI128' && amount === BigInt(terms.amount), 'it pays another amount');
  return { from, func, auth };
}

/** It must succeed, and move the amount from the payer to the recipient and nothing else. */
async function simulate(
  { rpc }: Ledger,
  transaction: Transaction,
  { from }: Transfer,
  terms: Terms,
): Promise<Api.SimulateTransactionSuccessResponse> {
  const run = await rpc.simulateTransaction(transaction);
  check(Api.isSimulationSuccess(run), 'it fails in simulation');
  const [event, another] = run.events
    .map((each) => each.event)
    .filter(({ type }) => type.name === 'contract');
  check(event?.contractId && !another, 'it moves something else');
  const { topics, data } = event.body.value;
  const told = [
    StrKey.encodeContract(event.contractId.toBytes()),
    ...[...topics.slice(0, 3), data].map(scValToNative),
  ];
  check(
    told.join() === [terms.currency, 'transfer', from, terms.recipient, terms.amount].join(),
    'it moves something else',
  );
  return run;
}

async function settleSponsored(
  ledger: Ledger,
  given: Transaction,
  terms: Terms,
  expires: number,
): Promise<string | null> {
  const transfer = transferIn(given, terms);
  const { from, func, auth } = transfer;
  const ours = ledger.feePayer.publicKey();
  check(
    given.source === NO_SOURCE && given.signatures.length === 0,
    'its source must be the all-zeros account',
  );
  check(from !== ours && auth.length > 0, 'the payer must authorise it');
  const { latestLedger } = await simulate(ledger, given, transfer, terms);
  const lastLedger = latestLedger + Math.ceil((expires - Date.now()) / 1000 / SECONDS_PER_LEDGER);
  for (const { credentials, rootInvocation } of auth) {
    check(credentials.type === 'sorobanCredentialsAddress', 'its entries must have address credentials');
    check(rootInvocation.subInvocations.length === 0, 'it authorises more than the transfer');
    check(credentials.value.signatureExpirationLedger <= lastLedger, 'it outlives the challenge');
    check(String(Address.fromScAddress(credentials.value.address)) !== ours, 'it speaks for the server');
  }
  return ledger.inTurn(async () => {
    const rebuilt = await ledger.build(Operation.invokeHostFunction({ func, auth }));
    const ready = assembleTransaction(rebuilt, await simulate(ledger, rebuilt, transfer, terms)).build();
    ready.sign(ledger.feePayer);
    return ledger.submit(ready);
  });
}

async function settleAsItIs(
  ledger: Ledger,
  given: Transaction,
  terms: Terms,
  expires: number,
): Promise<string | null> {
  const transfer = transferIn(given, terms);
  // An envelope names no network, but its signatures are for one.
  const source = Keypair.fromPublicKey(given.source);
  check(
    given.signatures.some(({ signature }) => source.verify(given.hash(), signature.toBytes())),
    'it is not signed for this network',
  );
  const maxTime = Number(given.timeBounds?.maxTime ?? 0);
  check(maxTime > 0 && maxTime * 1000 <= expires, 'it outlives the challenge');
  await simulate(ledger, given, transfer, terms);
  return ledger.submit(given);
}

async function findPushed(ledger: Ledger, hash: string, terms: Terms): Promise<string> {
  check(!terms.methodDetails.feePayer, 'a hash is not taken where the server pays the fee');
  const found = await ledger.rpc.getTransaction(hash);
  check(found.status === Api.GetTransactionStatus.SUCCESS, 'no such transaction has succeeded');
  const transaction = decode(found.envelopeXdr.toXdr('base64'), ledger);
  transferIn(transaction, terms);
  // A fee bump is found by either of its hashes.
  return Buffer.from(transaction.hash()).toString('hex');
}

export function stellarCharge(ledger: Ledger): Method.Server<typeof charge> {
  /** Challenges and transactions that have bought something, or are about to. */
  const used = new Set<string>();
  function use(key: string, reason: string): void {
    check(!used.has(key), reason);
    used.add(key);
  }

  return Method.toServer(charge, {
    async verify({ credential: { challenge, payload } }) {
      const { id, request: terms, expires = '' } = challenge;
      use(id, 'its challenge is already settled');
      try {
        const settle = terms.methodDetails.feePayer ? settleSponsored : settleAsItIs;
        const reference = await (payload.type === 'hash'
          ? findPushed(ledger, payload.hash, terms)
          : settle(ledger, decode(payload.transaction, ledger), terms, Date.parse(expires)));
        if (!reference) throw new SettlementFailedError();
        use(reference, 'that transaction has already bought something');
        return { method: 'stellar', status: 'success', reference, timestamp: new Date().toISOString() };
      } catch (error) {
        used.delete(id);
        throw error;
      }
    },
  });
}
