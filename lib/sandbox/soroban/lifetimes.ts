import { Contract, SorobanDataBuilder, xdr } from '@stellar/stellar-sdk/base';
import type { ContractEntry } from '../entries.ts';
import { stateKeyOf } from '../entry-xdr.ts';
import type { Moment, View } from '../state.ts';
import type { Declaration } from './call.ts';
import type { Stored } from './host.ts';
import { lumensContract } from './lumens.ts';
import { type HostChange, isTemporary, lifetimeOf, storedAt } from './storage.ts';
import type { Execution, Simulation } from './outcomes.ts';

// `extendFootprintTtl` and `restoreFootprint`. A validator applies these without the host, but at the host's
// prices. So the host is asked what it charges a trivial call that declares, or restores, the same entries.

export const MIN_PERSISTENT_TTL = 2_073_600;
export const MAX_TTL = 3_110_400;
/** For writing one lifetime: an entry, and its 48 bytes. */
const LIFETIME_FEE = 2542n;
const AMPLE_FEE = 2n ** 50n;
const AMPLE_BYTES = 132_096;
const SIGNATURES_BYTES = 2 * 72;

type Body = Extract<xdr.OperationBody, { type: 'extendFootprintTtl' | 'restoreFootprint' }>;

export function lifetimeOperation({ operations: [operation] }: xdr.Transaction): Body | undefined {
  const body = operation?.body;
  return body?.type === 'extendFootprintTtl' || body?.type === 'restoreFootprint' ? body : undefined;
}

export function lifetimeResult(
  { type }: Body,
  code: 'Success' | 'Malformed' | 'ResourceLimitExceeded' | 'InsufficientRefundableFee',
): xdr.OperationResultTr {
  return type === 'extendFootprintTtl'
    ? xdr.OperationResultTr.extendFootprintTtl(xdr.ExtendFootprintTtlResult[`extendFootprintTtl${code}`]())
    : xdr.OperationResultTr.restoreFootprint(xdr.RestoreFootprintResult[`restoreFootprint${code}`]());
}

function isMalformed(body: Body, { resources: { footprint } }: xdr.SorobanTransactionData): boolean {
  const { readOnly, readWrite } = footprint;
  // The network would extend a temporary entry, but the host cannot restore one, and so cannot price it.
  const isPersistent = (key: xdr.LedgerKey): boolean =>
    key.type === 'contractCode' || (key.type === 'contractData' && !isTemporary(key));
  if (![...readOnly, ...readWrite].every(isPersistent)) return true;
  return body.type === 'extendFootprintTtl'
    ? readWrite.length > 0 || body.value.extendTo >= MAX_TTL
    : readOnly.length > 0;
}

/** Applies a call in the host, over the given entries alone. */
export type Apply = (hostFunction: string, declaration: Declaration, entries: Stored[]) => Execution;

interface Step {
  key: xdr.LedgerKey;
  stored: Stored;
  ledgers: number;
  liveUntil: number;
}

/** An extension passes over what is archived, and a restoration over what is live. */
function stepsOf(body: Body, data: xdr.SorobanTransactionData, view: View, { sequence }: Moment): Step[] {
  const { readOnly, readWrite } = data.resources.footprint;
  return [...readOnly, ...readWrite].flatMap((key) => {
    const stored = storedAt(view, key);
    if (!stored) return [];
    const before = lifetimeOf(view, view.get(stateKeyOf(key) ?? '') as ContractEntry).liveUntil;
    if (body.type === 'restoreFootprint')
      return before < sequence
        ? { key, stored, ledgers: MIN_PERSISTENT_TTL, liveUntil: sequence + MIN_PERSISTENT_TTL - 1 }
        : [];
    const liveUntil = sequence + body.value.extendTo;
    return before >= sequence && before < liveUntil
      ? { key, stored, ledgers: liveUntil - before, liveUntil }
      : [];
  });
}

const bytesOf = (steps: Step[]): number =>
  steps.reduce((sum, { stored }) => sum + Buffer.byteLength(stored.entry, 'base64'), 0);

/** The host counts a read from disk for each entry that is marked as archived. */
function markArchived(data: xdr.SorobanTransactionData): xdr.SorobanTransactionData {
  const archivedSorobanEntries = data.resources.footprint.readWrite.map((_, index) => index);
  const ext = xdr.SorobanTransactionDataExt.resourceExt(
    new xdr.SorobanResourcesExtV0({ archivedSorobanEntries }),
  );
  return new xdr.SorobanTransactionData({ ext, resources: data.resources, resourceFee: AMPLE_FEE });
}

export class Lifetimes {
  #lumens: Contract;
  #trivialCall: string;
  /** For the shortest lifetime, by entry. */
  #rents = new Map<string, bigint>();

  constructor(passphrase: string) {
    this.#lumens = new Contract(lumensContract(passphrase).toString());
    const { body } = this.#lumens.call('decimals');
    this.#trivialCall = (body.value as xdr.InvokeHostFunctionOp).hostFunction.toXdr('base64');
  }

  simulate(apply: Apply, tx: xdr.Transaction, body: Body, view: View, at: Moment): Simulation {
    if (tx.ext.type !== 'sorobanData' || isMalformed(body, tx.ext.value))
      return { error: 'the footprint does not suit the operation' };
    const steps = stepsOf(body, tx.ext.value, view, at);
    const keys = steps.map(({ key }) => key);
    const builder =
      body.type === 'restoreFootprint'
        ? new SorobanDataBuilder().setReadWrite(keys).setResources(0, bytesOf(steps), bytesOf(steps))
        : new SorobanDataBuilder().setReadOnly(keys);
    const size = tx.toXdr().length + 2 * SIGNATURES_BYTES;
    // RPC adds 15% to what may be refunded.
    const fee =
      this.#nonRefundable(apply, { data: builder.build(), size }) +
      (this.#rent(apply, steps, view) * 115n) / 100n;
    return {
      transactionData: builder.setResourceFee(fee).build().toXdr('base64'),
      minResourceFee: String(fee),
    };
  }

  execute(apply: Apply, body: Body, declaration: Declaration, view: View, at: Moment): Execution {
    const { data } = declaration;
    const nonRefundable = this.#nonRefundable(apply, declaration);
    const ended = (
      code: Parameters<typeof lifetimeResult>[1],
      changes: HostChange[] = [],
      rent = 0n,
    ): Execution => ({
      operationResult: lifetimeResult(body, code).toXdr('base64'),
      ...(code !== 'Success' && { error: code }),
      events: [],
      diagnosticEvents: [],
      changes,
      fees: { nonRefundable: String(nonRefundable), refundable: String(rent), rent: String(rent) },
    });
    if (isMalformed(body, data)) return ended('Malformed');
    const steps = stepsOf(body, data, view, at);
    const { diskReadBytes, writeBytes } = data.resources;
    if (body.type === 'restoreFootprint' && bytesOf(steps) > Math.min(diskReadBytes, writeBytes))
      return ended('ResourceLimitExceeded');
    const rent = this.#rent(apply, steps, view);
    if (nonRefundable + rent > data.resourceFee) return ended('InsufficientRefundableFee');
    const changes = steps.map(({ key, stored, liveUntil }) => ({
      key: key.toXdr('base64'),
      entry: stored.entry,
      liveUntilLedger: liveUntil,
    }));
    return ended('Success', changes, rent);
  }

  #nonRefundable(apply: Apply, { data, size }: Declaration): bigint {
    return BigInt(apply(this.#trivialCall, { data: markArchived(data), size }, []).fees.nonRefundable);
  }

  #rent(apply: Apply, steps: Step[], view: View): bigint {
    let total = 0n;
    for (const step of steps) {
      const full = this.#rents.get(step.stored.entry) ?? this.#restoringRent(apply, step, view);
      this.#rents.set(step.stored.entry, full);
      const period = BigInt(MIN_PERSISTENT_TTL);
      total += (full * BigInt(step.ledgers) + period - 1n) / period + LIFETIME_FEE;
    }
    return total;
  }

  #restoringRent(apply: Apply, { key, stored }: Step, view: View): bigint {
    const instance = this.#lumens.getFootprint();
    const data = new SorobanDataBuilder()
      .setFootprint([instance], [key])
      .setResources(100_000_000, AMPLE_BYTES, AMPLE_BYTES)
      .build();
    const entries = [storedAt(view, instance) as Stored, { entry: stored.entry, liveUntilLedger: 0 }];
    const { error, fees } = apply(this.#trivialCall, { data: markArchived(data), size: 0 }, entries);
    if (error !== undefined) throw new Error(`The host could not price an entry's rent: ${error}`);
    return BigInt(fees.rent) - LIFETIME_FEE;
  }
}
