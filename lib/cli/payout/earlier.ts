import type { Batch, Intent, PurserClient } from '../../client/index.ts';
import { canonicalJson, hashOf } from '../../core/hash.ts';
import { foldName } from '../../core/text.ts';
import { CommandError } from '../exit.ts';
import { quoted } from '../text.ts';
import type { Row } from './file.ts';

// Which payout a file belongs to, and what that has paid. Only the server is asked, so any machine gets the same answer.

const HOUR_MS = 3_600_000;
/** Under a day, so that tomorrow's payout is never taken for today's. */
const RESUMES_MS = 12 * HOUR_MS;
/** Over a month. */
const LOOKS_BACK_MS = 45 * 24 * HOUR_MS;

/** An agent's batches, each read once. */
export class Earlier {
  readonly #client: PurserClient;
  readonly #agentId: string;
  readonly #rows = new Map<string, Intent[]>();
  readonly #intents = new Map<string, Intent>();

  constructor(client: PurserClient, agentId: string) {
    this.#client = client;
    this.#agentId = agentId;
  }

  async rowsOf(batchId: string): Promise<Intent[]> {
    const known = this.#rows.get(batchId);
    if (known) return known;
    const rows: Intent[] = [];
    for await (const row of this.#client.batches.intents(batchId)) {
      rows.push(row);
      this.#intents.set(row.id, row);
    }
    this.#rows.set(batchId, rows);
    return rows;
  }

  async intent(id: string): Promise<Intent> {
    const intent = this.#intents.get(id) ?? (await this.#client.intents.get(id));
    if (intent.batchId) await this.rowsOf(intent.batchId);
    return intent;
  }

  /** Its batches, newest first, and all their rows. */
  async payout(reference: string): Promise<{ batches: Batch[]; rows: Intent[] }> {
    const [batches, rows]: [Batch[], Intent[]] = [[], []];
    for await (const batch of this.#client.batches.list({ agentId: this.#agentId, reference })) {
      batches.push(batch);
      rows.push(...(await this.rowsOf(batch.id)));
    }
    return { batches, rows };
  }

  /** Newest first. */
  async *references(): AsyncGenerator<string> {
    for await (const { reference, createdAt } of this.#client.batches.list({ agentId: this.#agentId })) {
      if (Date.parse(createdAt) < Date.now() - LOOKS_BACK_MS) return;
      if (reference !== undefined) yield reference;
    }
  }
}

/** A file may give either. */
export const namesOf = ({ intent: { destination, payee } }: Intent): string[] =>
  [destination ?? [], payee ?? []].flat().map(foldName);

const isRecent = ({ status, createdAt }: Batch): boolean =>
  status === 'running' || status === 'awaiting_approval' || Date.parse(createdAt) > Date.now() - RESUMES_MS;

/**
 * For a file that was given none. It goes on with a recent payout to the same payees, or else is new. If an older
 * payout had any of them, only its user can say which it is.
 */
export async function chooseReference(earlier: Earlier, rows: Row[]): Promise<string> {
  const content = rows.map(({ payment }) => canonicalJson(payment)).toSorted();
  const own = `file-${hashOf('purser/payout-file/1', content).slice(0, 10)}`;
  // A row with a reference of its own is paid once in any payout.
  const unseen = new Set(
    rows.flatMap(({ payment }) => (payment.reference === undefined ? foldName(payment.destination) : [])),
  );
  const payees = unseen.size;
  const shared: string[] = [];
  let resumed: string | undefined;

  async function compare(reference: string): Promise<void> {
    const { batches, rows: sent } = await earlier.payout(reference);
    const { length } = sent.flatMap(namesOf).filter((name) => unseen.delete(name));
    // Its first: a late retry of last week’s payout must not make this week’s look paid.
    const first = batches.at(-1);
    if (length === 0 || !first) return;
    shared.push(`${length} in the payout ${quoted(reference)} of ${first.createdAt.slice(0, 10)}`);
    if (resumed !== undefined || !isRecent(first))
      throw new CommandError(
        `Nothing was sent. Payees of this file: ${payees}, with ${shared.join(', and ')}. To finish or correct a payout, give its name as --reference. To pay everyone anew, give a new name.`,
      );
    resumed = reference;
  }

  const compared = new Set<string>();
  for await (const reference of earlier.references()) {
    if (unseen.size === 0) break;
    if (!compared.has(reference)) await compare(reference);
    compared.add(reference);
  }
  if (unseen.size > 0) await compare(own);
  return resumed ?? own;
}
