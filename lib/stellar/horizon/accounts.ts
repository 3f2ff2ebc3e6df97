import * as z from 'zod';
import { inChunks } from '../../core/chunks.ts';
import { type Endpoint, int64, integer } from '../endpoint.ts';
import type { Holding, Ledger, LedgerAccount, Trustline } from '../ledger.ts';
import { shareReadsByKey } from '../coalesce.ts';
import { isProblem, stroops } from './replies.ts';

const PARALLEL_READS_PER_CALL = 25;

const modified = integer.catch(Infinity);
const holding = z.object({ balance: stroops, buying_liabilities: stroops, selling_liabilities: stroops });

const balanceLine = z.union([
  holding.extend({ asset_type: z.literal('native') }),
  holding.extend({
    asset_type: z.enum(['credit_alphanum4', 'credit_alphanum12']),
    asset_code: z.string(),
    asset_issuer: z.string(),
    limit: stroops,
    is_authorized: z.boolean(),
    last_modified_ledger: modified,
  }),
  // Pool shares, and whatever kind comes next.
  z
    .object({ asset_type: z.string().regex(/^(?!native$|credit_alphanum(?:4|12)$)/) })
    .transform(() => ({ asset_type: 'other' as const })),
]);

const accountReply = z.object({
  account_id: z.string(),
  sequence: int64,
  last_modified_ledger: modified,
  subentry_count: integer,
  num_sponsoring: integer,
  num_sponsored: integer,
  sponsor: z.string().nullish(),
  thresholds: z.object({ low_threshold: integer, med_threshold: integer, high_threshold: integer }),
  signers: z.array(z.object({ key: z.string(), weight: integer })),
  data: z.object({ 'config.memo_required': z.string().optional() }),
  balances: z.array(balanceLine),
});

interface AccountRead {
  asOf: number | null;
  account: LedgerAccount | null;
  changedAt: number;
}

export function horizonAccounts(horizon: Endpoint): Ledger['accounts'] {
  const read = shareReadsByKey((address) => readAccount(horizon, address));
  return async (addresses) => {
    const reads: AccountRead[] = [];
    for (const chunk of inChunks([...new Set(addresses)], PARALLEL_READS_PER_CALL)) {
      reads.push(...(await Promise.all(chunk.map(read))));
    }
    const ledgers = reads.map(({ asOf }) => asOf);
    return {
      asOf: ledgers.length > 0 && ledgers.every((asOf) => asOf !== null) ? Math.min(...ledgers) : null,
      accounts: new Map(reads.flatMap(({ account }) => (account ? [[account.address, account]] : []))),
      changedAt: new Map(
        reads.flatMap(({ account, changedAt }) => (account ? [[account.address, changedAt]] : [])),
      ),
    };
  };
}

async function readAccount(horizon: Endpoint, address: string): Promise<AccountRead> {
  const reply = await horizon.send({ path: `/accounts/${encodeURIComponent(address)}` });
  // Horizon reads this header and the account in one database snapshot, and sends it with a 404 too.
  const asOf = integer.safeParse(reply.headers.get('latest-ledger')).data ?? null;
  if (isProblem(reply, 404, 'not_found')) return { asOf, account: null, changedAt: Infinity };

  const record = horizon.read(reply, accountReply);
  if (record.account_id !== address) throw horizon.unavailable('answered about another account');
  const native = record.balances.find((line) => line.asset_type === 'native');
  if (!native) throw horizon.unavailable('sent an account without an XLM balance');

  const trustlines = new Map<string, Trustline>();
  let changedAt = record.last_modified_ledger;
  for (const line of record.balances) {
    if (!('asset_code' in line)) continue;
    changedAt = Math.max(changedAt, line.last_modified_ledger);
    const trustline = { ...toHolding(line), limit: line.limit, authorized: line.is_authorized };
    trustlines.set(`${line.asset_code}:${line.asset_issuer}`, trustline);
  }
  const { low_threshold: low, med_threshold: medium, high_threshold: high } = record.thresholds;
  const account: LedgerAccount = {
    ...toHolding(native),
    address,
    sequence: record.sequence,
    subentries: record.subentry_count,
    sponsoring: record.num_sponsoring,
    sponsored: record.num_sponsored,
    ...(record.sponsor && { sponsor: record.sponsor }),
    thresholds: { low, medium, high },
    signers: new Map(record.signers.map(({ key, weight }) => [key, weight])),
    memoRequired: record.data['config.memo_required'] === btoa('1'),
    trustlines,
  };
  return { asOf, account, changedAt };
}

function toHolding(line: z.infer<typeof holding>): Holding {
  return {
    balance: line.balance,
    buyingLiabilities: line.buying_liabilities,
    sellingLiabilities: line.selling_liabilities,
  };
}
