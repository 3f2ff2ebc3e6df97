import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Networks, xdr } from '@stellar/stellar-sdk/base';
import { describe, expect, test } from 'vitest';
import { applyTransactions } from '../../lib/sandbox/apply.ts';
import { classicEvents } from '../../lib/sandbox/classic-events.ts';
import { keyOf, newAccount, TRUST_FLAG } from '../../lib/sandbox/entries.ts';
import { entryXdr } from '../../lib/sandbox/entry-xdr.ts';
import { participantsOf, readEnvelope } from '../../lib/sandbox/envelope.ts';
import { issuerOf } from '../../lib/sandbox/names.ts';
import { operationResults } from '../../lib/sandbox/results.ts';
import { State } from '../../lib/sandbox/state.ts';
import { missingStellarData, STELLAR_DATA } from '../support/needs.ts';
import { readEntry, realChanges } from './real-state.ts';

const SUBJECTS = {
  sponsorships: /Sponsoring/,
  'path payments': /^pathPayment/,
  offers: /Offer$/,
  'payments and trustlines': /^(payment|changeTrust)$/,
};

const PASSPHRASES = { pubnet: Networks.PUBLIC, testnet: Networks.TESTNET };

/** Meta holds only what changed, so accounts that were merely read get a stand-in. */
function stateBefore(envelope, real, feeCharged) {
  const state = new State();
  for (const address of participantsOf(envelope)) {
    if (!real.after.has(address)) state.write(newAccount(address, 10n ** 12n, 1));
  }
  for (const line of real.after.values()) {
    if (line?.kind !== 'trustline' || real.after.has(issuerOf(line.asset))) continue;
    const flags = (line.flags & TRUST_FLAG.authorized ? 0 : 1) | (line.flags & TRUST_FLAG.clawback ? 10 : 0);
    state.write({ ...newAccount(issuerOf(line.asset), 10n ** 12n, 1), flags });
  }
  for (const entry of [...real.fee.after.values(), ...real.before.values()]) state.write(entry);
  for (const { kind, owner } of real.before.values()) {
    if (kind === 'offer' && !real.after.has(owner)) state.write(newAccount(owner, 10n ** 12n, 1));
  }
  if (real.firstNewOffer) state.lastOfferId = real.firstNewOffer - 1n;
  const payer = state.account(envelope.outer.source);
  state.write({ ...payer, balance: payer.balance + feeCharged });
  return state;
}

/** An operation's source is missing from the meta, and a signature is by none of the keys that are known. */
function hasUnrecordedSigners({ source, operations, signatures }, real) {
  const sources = [source, ...operations.map((operation) => operation.source)];
  const keys = sources.flatMap((address) => [
    address,
    ...(real.before.get(address)?.signers ?? []).map(({ key }) => key),
  ]);
  const isUnknown = (_, index) => !keys.some((key) => signatures.madeBy(key, index));
  return sources.some((address) => !real.after.has(address)) && signatures.list.some(isUnknown);
}

/** Before protocol 25 a fee bump's inner result repeated a fee that nobody paid. */
function withoutInnerFee(resultXdr) {
  const bytes = Buffer.from(resultXdr, 'base64');
  return bytes.fill(0, 44, 52).toString('base64');
}

/** Before protocol 18 a trade named its seller by a bare key. */
function withNewTrades(resultXdr) {
  const wire = xdr.TransactionResult.fromXdr(resultXdr, 'base64').toXdrObject();
  const renew = (value) => {
    if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return;
    const ed25519 = value.v0?.sellerEd25519;
    if (ed25519)
      Object.assign(value, { type: 1, orderBook: { ...value.v0, sellerId: { type: 0, ed25519 } } });
    Object.values(value).forEach(renew);
  };
  renew(wire);
  return xdr.TransactionResult.fromXdrObject(wire).toXdr('base64');
}

function replay(line) {
  const envelope = readEnvelope(line.envelope_xdr, PASSPHRASES[line.network]);
  expect(envelope.outer.hash).toBe(line.hash);
  const { inner, outer, bump } = envelope;
  const { feeCharged, result } = xdr.TransactionResult.fromXdr(line.result_xdr, 'base64');
  const types = inner.body.operations.map(({ body }) => body.type);
  if (!result.type.endsWith('Success')) return 'failed on the network';
  const about = Object.keys(SUBJECTS).find((name) => types.some((type) => SUBJECTS[name].test(type)));
  if (!about) return 'about something else';
  if (!line.result_meta_xdr) return 'no state recorded';
  if (inner.operations.some(({ invalid }) => invalid?.type === 'opNotSupported'))
    return 'an unsupported operation';

  const real = realChanges(line);
  if (hasUnrecordedSigners(inner, real)) return 'signers not recorded';

  const source = real.after.get(inner.source);
  // An offer of dust changes no trustline, so the meta leaves out those that it needs.
  const isDust = about === 'offers' && [...real.after.values()].every((entry) => entry?.kind === 'account');
  if (!source || isDust) return 'state recorded in part';
  const closeTime =
    line.close_time ?? (source.sequenceTime || Number(inner.conditions.timeBounds?.minTime ?? 0));
  const state = stateBefore(envelope, real, feeCharged);
  const moment = { sequence: source.modified, closeTime };
  const [{ resultXdr, effects }] = applyTransactions(
    [envelope],
    state,
    moment,
    feeCharged / BigInt(outer.size),
  );
  const isOldBump = bump && !(line.protocol >= 25);
  expect(resultXdr, line.hash).toBe(
    withNewTrades(isOldBump ? withoutInnerFee(line.result_xdr) : line.result_xdr),
  );

  for (const write of effects.fee) state.write(write);
  for (const write of [...effects.before, ...effects.operations.flat()]) {
    const { before, after } = state.write(write);
    expect([...real.after.keys()], line.hash).toContain(keyOf(after ?? before));
  }
  for (const [key, expected] of real.after) {
    const entry = state.get(key);
    const actual = entry && readEntry(entryXdr(entry));
    // Accounts have noted when their sequence number was used only since protocol 19.
    const undated = expected?.sequenceLedger === 0 ? { sequenceLedger: 0, sequenceTime: 0 } : {};
    expect(actual && { ...actual, ...undated }, line.hash).toEqual(expected);
  }
  if (real.events.flat().length === 0) return about;
  const bytes = (events) => events.map((ofOperation) => ofOperation.map((event) => event.toXdr('base64')));
  const events = classicEvents(inner.body, operationResults(resultXdr), PASSPHRASES[line.network]);
  expect(bytes(events), line.hash).toEqual(bytes(real.events));
  return `${about}, with events`;
}

describe.skipIf(missingStellarData())('real transactions', () => {
  test('all hash alike, and successful payments, trades and sponsorships give the real result, state and events', () => {
    const lines = readFileSync(join(STELLAR_DATA, 'transactions.jsonl'), 'utf8').trim().split('\n');
    const counts = {};
    for (const line of lines) {
      const outcome = replay(JSON.parse(line));
      counts[outcome] = (counts[outcome] ?? 0) + 1;
    }
    expect(counts).toEqual({
      offers: 425,
      'offers, with events': 3,
      'path payments': 6,
      'path payments, with events': 41,
      'payments and trustlines': 23,
      'payments and trustlines, with events': 64,
      'sponsorships, with events': 1,
      'no state recorded': 493,
      'state recorded in part': 12,
      'an unsupported operation': 21,
      'signers not recorded': 1,
      'failed on the network': 644,
      'about something else': 666,
    });
  });
});
