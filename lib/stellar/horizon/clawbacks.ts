import * as z from 'zod';
import type { TokenEvent } from '../account-part.ts';
import type { Endpoint } from '../endpoint.ts';
import { stroops } from './replies.ts';

const operationReply = z.object({ asset_balance_changes: z.array(z.unknown()).nullish() });

const clawback = z.object({
  type: z.literal('clawback'),
  asset_code: z.string(),
  asset_issuer: z.string(),
  from: z.string(),
  amount: stroops,
});

/** A contract call's effects show a clawback as any other debit. Only its operation tells them apart. */
export async function readClawbacks(horizon: Endpoint, transactionToken: bigint): Promise<TokenEvent[]> {
  const reply = await horizon.send({ path: `/operations/${transactionToken + 1n}` });
  return (horizon.read(reply, operationReply).asset_balance_changes ?? []).flatMap((change) => {
    const { data } = clawback.safeParse(change);
    if (!data) return [];
    const { asset_code: code, asset_issuer: issuer, from, amount } = data;
    return { asset: `${code}:${issuer}`, amount, from, to: issuer, clawback: true };
  });
}
