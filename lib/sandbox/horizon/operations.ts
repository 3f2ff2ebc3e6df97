import { scValToNative, StrKey, xdr } from '@stellar/stellar-sdk/base';
import { XLM } from '../entries.ts';
import { type History, positionOf } from '../history.ts';
import { isIssued, sdkAsset } from '../names.ts';
import { assetFields, decimal, timestamp } from './format.ts';
import type { Json } from './format.ts';
import { problem } from './problems.ts';

const PARTIES: Partial<Record<string, string[]>> = {
  transfer: ['from', 'to'],
  mint: ['to'],
  burn: ['from'],
  clawback: ['from'],
};

function balanceChange(eventXdr: string, passphrase: string): Json[] {
  const { contractId, body } = xdr.ContractEvent.fromXdr(eventXdr, 'base64');
  const [type, ...topics] = body.value.topics.map((topic) => String(scValToNative(topic)));
  const [parties, name = ''] = [PARTIES[type ?? ''], topics.at(-1)];
  const asset = name === 'native' ? XLM : isIssued(name) && name;
  if (!parties || !contractId || !asset) return [];
  if (sdkAsset(asset).contractId(passphrase) !== StrKey.encodeContract(contractId.toBytes())) return [];
  const data = scValToNative(body.value.data) as bigint | { amount: bigint };
  return [
    {
      ...assetFields(asset),
      type,
      ...Object.fromEntries(parties.map((party, index) => [party, topics[index]])),
      amount: decimal(typeof data === 'bigint' ? data : data.amount),
    },
  ];
}

/** Only a contract call, and of it only what it moved. */
export function operationResource(history: History, id: string, passphrase: string): Json {
  const ledger = /^\d{1,19}$/.test(id) ? Number(BigInt(id) >> 32n) : 0;
  const record = history.inLedger(ledger).find(({ order }) => String(positionOf(ledger, order) + 1n) === id);
  if (!record?.soroban) throw problem('not_found');
  return {
    id,
    paging_token: id,
    transaction_successful: record.successful,
    type: 'invoke_host_function',
    type_i: 24,
    created_at: timestamp(record.closeTime),
    transaction_hash: record.hash,
    asset_balance_changes: record.soroban.events.flatMap((event) => balanceChange(event, passphrase)),
  };
}
