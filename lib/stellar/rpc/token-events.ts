import { scValToNative, StrKey, xdr } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { joinAddress } from '../../core/address.ts';
import { assetSchema, splitAsset, XLM } from '../../core/asset.ts';
import type { TokenEvent } from '../account-part.ts';
import { tokenOf } from '../../kinds/xdr/assets.ts';
import { decodeKnown } from '../decode.ts';

const assetTopic = z
  .string()
  .transform((name) => (name === 'native' ? XLM : name))
  .pipe(assetSchema);
const eventSchema = z.object({
  topics: z.union([
    z.tuple([z.literal('transfer'), z.string(), z.string(), assetTopic]),
    z.tuple([z.enum(['mint', 'burn', 'clawback']), z.string(), assetTopic]),
  ]),
  data: z.union([
    z.bigint().transform((amount) => ({ amount, to_muxed_id: null })),
    z.object({ amount: z.bigint(), to_muxed_id: z.bigint().nullable().catch(null) }),
  ]),
});

function readEvent({ contractId, body }: xdr.ContractEvent, network: string): TokenEvent | null {
  const { topics, data } = eventSchema.parse({
    topics: body.value.topics.map((topic) => scValToNative(topic)),
    data: scValToNative(body.value.data),
  });
  const [kind, holder] = topics;
  const asset = topics[0] === 'transfer' ? topics[3] : topics[2];
  // Any contract can name any asset.
  if (!contractId || StrKey.encodeContract(contractId.toBytes()) !== tokenOf(asset, network)) return null;
  const { issuer } = splitAsset(asset);
  const from = kind === 'mint' ? issuer : holder;
  const to = topics[0] === 'transfer' ? topics[2] : kind === 'mint' ? holder : issuer;
  const muxed = to && joinAddress(to, data.to_muxed_id);
  return { asset, amount: data.amount, from, to: muxed, clawback: kind === 'clawback' };
}

/** What the assets' own contracts say that a contract call moved. Null if that cannot be read. */
export function tokenEventsInMeta(metaXdr: string, network: string): TokenEvent[] | null {
  const decoded = decodeKnown(xdr.TransactionMeta, metaXdr);
  if (!decoded || decoded.stoppedAt) return null;
  const meta = decoded.value;
  const events = meta.type === 'v4' ? meta.value.operations.flatMap((operation) => operation.events) : [];
  return events.flatMap((event) => {
    try {
      return readEvent(event, network) ?? [];
    } catch {
      // Another contract's event may hold anything.
      return [];
    }
  });
}
