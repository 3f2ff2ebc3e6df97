import * as z from 'zod';
import { splitAsset, XLM } from '../../core/asset.ts';
import type { Conversion } from '../../kinds/plan.ts';
import type { Endpoint } from '../endpoint.ts';
import type { PathQuote } from '../ledger.ts';
import { assetOf, isProblem, pageOf, stroops } from './replies.ts';

const hop = z
  .object({ asset_code: z.string().optional(), asset_issuer: z.string().optional() })
  .transform((asset) => assetOf(asset.asset_code, asset.asset_issuer));

const pathsReply = pageOf(z.object({ source_amount: stroops, path: z.array(hop) }));

export async function findPaths(
  horizon: Endpoint,
  { from, to, amount }: Conversion,
): Promise<PathQuote[] | null> {
  const { code, issuer } = splitAsset(to);
  const destination: Record<string, string> = issuer
    ? {
        destination_asset_type: `credit_alphanum${code.length > 4 ? 12 : 4}`,
        destination_asset_code: code,
        destination_asset_issuer: issuer,
      }
    : { destination_asset_type: 'native' };
  const reply = await horizon.send({
    path: '/paths/strict-receive',
    query: { source_assets: from === XLM ? 'native' : from, ...destination, destination_amount: amount },
  });
  // Its operator may have switched path finding off.
  if (isProblem(reply, 404, 'not_found')) return null;
  return horizon
    .read(reply, pathsReply)
    .map(({ source_amount: cost, path }) => ({ cost, path }))
    .sort((a, b) => Number(a.cost - b.cost) || a.path.length - b.path.length);
}
