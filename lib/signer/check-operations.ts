import { StrKey, type xdr } from '@stellar/stellar-sdk/base';
import { toStroops } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { authorisesExactly, isBySource } from '../kinds/xdr/authorisation.ts';
import type { Invocation } from '../kinds/xdr/invocation.ts';
import { fixedOperation } from '../kinds/xdr/operations.ts';
import { toHostFunction } from '../kinds/xdr/values.ts';
import type {
  Carrier,
  ChangeKeys,
  ClassicOperation,
  FixedOperation,
  Merge,
  Pay,
  PayRent,
} from '../kinds/plan.ts';
import { addressOf, assetOf, mustMatch } from './match.ts';

type Body = xdr.OperationBody;

function only(bodies: readonly Body[]): Body {
  const [body, ...others] = bodies;
  mustMatch(body !== undefined && others.length === 0, 'number of operations');
  return body;
}

function checkPayment(body: Body, { to, asset, amount, mayCreate }: Pay): void {
  if (body.type === 'createAccount') {
    mustMatch(mayCreate === true && asset === XLM, 'operation');
    mustMatch(addressOf(body.createAccountOp.destination) === to, 'destination');
    mustMatch(body.createAccountOp.startingBalance === toStroops(amount), 'amount');
  } else {
    mustMatch(body.type === 'payment', 'operation');
    mustMatch(addressOf(body.paymentOp.destination) === to, 'destination');
    mustMatch(assetOf(body.paymentOp.asset) === asset, 'asset');
    mustMatch(body.paymentOp.amount === toStroops(amount), 'amount');
  }
}

function checkFixed(body: Body, operation: FixedOperation): void {
  mustMatch(body.toXdr('base64') === fixedOperation(operation).body.toXdr('base64'), 'operation');
}

/** Any amounts, since all of it goes to the one destination. */
function checkMerge(bodies: readonly Body[], { to, assets }: Merge): void {
  const merge = bodies.at(-1);
  mustMatch(merge?.type === 'accountMerge', 'operation');
  mustMatch(addressOf(merge.destination) === to, 'destination');
  for (const body of bodies.slice(0, -1)) {
    if (body.type === 'payment') {
      mustMatch(addressOf(body.paymentOp.destination) === to, 'destination');
      mustMatch(assets.includes(assetOf(body.paymentOp.asset) ?? ''), 'asset');
    } else {
      mustMatch(body.type === 'changeTrust' && body.changeTrustOp.limit === 0n, 'operation');
      mustMatch(assets.includes(assetOf(body.changeTrustOp.line) ?? ''), 'asset');
    }
  }
}

function checkSigner(body: Body | undefined, key: string, weight: number): void {
  mustMatch(body?.type === 'setOptions', 'operation');
  const { signer, ...otherOptions } = body.setOptionsOp;
  mustMatch(
    Object.values(otherOptions).every((option) => option === null),
    'account options',
  );
  mustMatch(signer?.key.type === 'signerKeyTypeEd25519' && signer.weight === weight, 'signer');
  mustMatch(StrKey.encodeEd25519PublicKey(signer.key.ed25519.toBytes()) === key, 'signer');
}

function checkChangeOfKeys(bodies: readonly Body[], { signer, replaces = [] }: ChangeKeys): void {
  mustMatch(bodies.length === replaces.length + (signer ? 1 : 0), 'number of operations');
  for (const [place, key] of replaces.entries()) checkSigner(bodies[place], key, 0);
  if (signer) checkSigner(bodies.at(-1), signer, 1);
}

/** A simulation leaves out the entries that need nothing, so the footprint may be smaller than the intent. */
function checkRent(body: Body, { ext }: xdr.Transaction, { entries, extendTo }: PayRent): void {
  mustMatch(
    extendTo === undefined
      ? body.type === 'restoreFootprint'
      : body.type === 'extendFootprintTtl' && body.value.extendTo === extendTo,
    'operation',
  );
  mustMatch(ext.type === 'sorobanData', 'contract data');
  const { readOnly, readWrite } = ext.value.resources.footprint;
  mustMatch(
    [...readOnly, ...readWrite].every((key) => entries.includes(key.toXdr('base64'))),
    'footprint',
  );
}

/** The envelope's signature authorises every call that it lists, so the whole tree must be the intent's. */
function checkInvocation(body: Body, { call, authorises }: Invocation): void {
  mustMatch(body.type === 'invokeHostFunction', 'operation');
  const { hostFunction, auth } = body.invokeHostFunctionOp;
  mustMatch(hostFunction.toXdr('base64') === toHostFunction(call).toXdr('base64'), 'contract call');
  mustMatch(auth.every(isBySource) && authorisesExactly(auth, authorises), 'authorisation');
}

function checkClassic(bodies: readonly Body[], operation: ClassicOperation): void {
  switch (operation.type) {
    case 'pay':
      return checkPayment(only(bodies), operation);
    case 'merge':
      return checkMerge(bodies, operation);
    case 'change_keys':
      return checkChangeOfKeys(bodies, operation);
    default:
      return checkFixed(only(bodies), operation);
  }
}

/** `operations` are those of the transaction that are this intent's. */
export function checkOperations(
  tx: xdr.Transaction,
  operations: readonly xdr.Operation[],
  carrier: Carrier,
  invocation: Invocation | null,
): void {
  const bodies = operations.map(({ body }) => body);
  mustMatch(carrier.type !== 'entry', 'kind');
  if (carrier.type === 'classic') {
    // Each of the plan's operations is one of Stellar's, but for the last, which answers for all the rest.
    const last = carrier.operations.length - 1;
    mustMatch(last >= 0, 'number of operations');
    for (const [place, operation] of carrier.operations.entries())
      checkClassic(bodies.slice(place, place === last ? undefined : place + 1), operation);
  } else if (invocation) checkInvocation(only(bodies), invocation);
  else {
    mustMatch(carrier.operation.type === 'pay_rent', 'operation');
    checkRent(only(bodies), tx, carrier.operation);
  }
}
