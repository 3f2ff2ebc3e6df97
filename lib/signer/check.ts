import { type Transaction, TransactionBuilder, type xdr } from '@stellar/stellar-sdk/base';
import { formatAmount } from '../core/amount.ts';
import { type BoundIntent, payerOf } from '../kinds/bound.ts';
import { nonceOf } from '../kinds/entry.ts';
import { type AuthoriseRequest, membersOf, type SignRequest } from '../queue/messages.ts';
import { bearerEntry, payloadOf } from '../kinds/xdr/authorisation.ts';
import { invocationOf } from '../kinds/xdr/invocation.ts';
import { planOf } from '../kinds/kinds.ts';
import { checkPlan } from './check-plan.ts';
import { checkOperations } from './check-operations.ts';
import { addressOf, hex, memoMatches, mustMatch } from './match.ts';
import { type SignerCeilings, SignerRefusal } from './signer.ts';
import { packHash } from '../kinds/pack.ts';
import { checkMembers, withoutBump } from './check-pack.ts';
import { entriesOf, type Sandwich, sandwichOf } from '../kinds/partner.ts';
import type { Plan } from '../kinds/plan.ts';
import { bumpedFee, sandwichOperations } from '../kinds/xdr/sponsorship.ts';

function checkCeilings(tx: xdr.Transaction, fee: bigint, ceilings: SignerCeilings, now: number): void {
  const maxFee = ceilings.maxFee + (tx.ext.type === 'v0' ? 0n : ceilings.maxResourceFee);
  if (fee > maxFee)
    throw new SignerRefusal('fee_ceiling', `This deployment signs no fee above ${formatAmount(maxFee)} XLM.`);
  mustMatch(tx.cond.type === 'precondTime', 'preconditions');
  const { maxTime } = tx.cond.timeBounds;
  if (maxTime === 0n || maxTime > BigInt(Math.ceil(now / 1000) + ceilings.maxTimeoutSeconds)) {
    throw new SignerRefusal(
      'time_ceiling',
      `An envelope must expire within ${ceilings.maxTimeoutSeconds} seconds.`,
    );
  }
}

/** Byte for byte, with each operation's source. */
function checkSandwich({ operations }: xdr.Transaction, sandwich: Sandwich, plan: Plan): void {
  mustMatch(sandwich.creates || entriesOf(plan).length > 0, 'sponsorship');
  const bytes = (each: readonly xdr.Operation[]): string => each.map((one) => one.toXdr('base64')).join();
  mustMatch(bytes(operations) === bytes(sandwichOperations(sandwich, plan)), 'sponsored operations');
}

function decode(envelopeXdr: string, network: string): ReturnType<typeof TransactionBuilder.fromXdr> {
  try {
    return TransactionBuilder.fromXdr(envelopeXdr, network);
  } catch {
    throw new SignerRefusal('envelope_malformed', 'The envelope is not a transaction.');
  }
}

/**
 * Decodes the envelope and returns it only if it does what its intents say and nothing more. Another
 * account may be its source: as every payment names the agent, that account risks only the fee.
 */
export function checkEnvelope(
  request: BoundIntent & Pick<SignRequest, 'intentHash' | 'txHash' | 'envelopeXdr' | 'riders' | 'partner'>,
  ceilings: SignerCeilings,
  now: number,
): Transaction {
  const { intent, agentAddress } = request;
  const members = membersOf(request);
  checkMembers(members, ceilings);
  const { carrier, memo } = planOf(intent);
  const onSoroban = carrier.type !== 'classic';

  const transaction = decode(request.envelopeXdr, ceilings.networkPassphrase);
  const envelope = transaction.toEnvelope();
  mustMatch(envelope.type === 'envelopeTypeTx' && !('innerTransaction' in transaction), 'kind');
  const { tx, signatures } = envelope.v1;
  mustMatch(signatures.length === 0, 'signatures');
  mustMatch((tx.ext.type !== 'v0') === onSoroban, 'contract data');
  mustMatch(tx.sourceAccount.type === 'keyTypeEd25519', 'source');

  const sandwich = sandwichOf(planOf(intent), agentAddress, request.partner);
  if (sandwich) {
    mustMatch(members.length === 1, 'kind');
    checkSandwich(tx, sandwich, planOf(intent));
  } else {
    const operations = withoutBump(tx, request);
    for (const { sourceAccount } of operations)
      mustMatch(addressOf(sourceAccount ?? tx.sourceAccount) === agentAddress, 'source');
    // Each member has one, but for the last, which answers for all the rest.
    for (const [place, member] of members.entries()) {
      const own = operations.slice(place, member === members.at(-1) ? undefined : place + 1);
      checkOperations(tx, own, planOf(member.intent).carrier, invocationOf(member));
    }
  }

  mustMatch(
    onSoroban
      ? tx.memo.type === 'memoNone' && !memo
      : memoMatches(tx.memo, memo ?? { type: 'hash', value: packHash(request.intentHash, request.riders) }),
    'memo',
  );
  checkCeilings(tx, request.partner?.paysFee ? bumpedFee(transaction) : BigInt(tx.fee), ceilings, now);
  mustMatch(hex(transaction.hash()) === request.txHash, 'transaction hash');
  return transaction;
}

/** Builds an auth entry from the intent alone, and returns what is to be signed for it. */
export function checkAuthorisation(request: AuthoriseRequest, ceilings: SignerCeilings): Uint8Array {
  const { expiresAtLedger, network } = request;
  checkPlan(request, ceilings);
  const [transfer] = invocationOf(request)?.authorises ?? [];
  mustMatch(
    planOf(request.intent).carrier.type === 'entry' && transfer !== undefined && !request.riders,
    'kind',
  );
  const terms = { payer: payerOf(request), nonce: nonceOf(request.intentHash), expiresAtLedger };
  const payload = payloadOf(bearerEntry(transfer, terms), expiresAtLedger, network);
  mustMatch(hex(payload) === request.txHash, 'auth entry');
  return payload;
}
