import { type Beat, contentOf, MAX_SIGNINGS, type Signing, type SigningRequest } from '../queue/messages.ts';
import type { SignerMemory } from './memory.ts';
import { SignerRefusal } from './signer.ts';

// The memory is outside the database, so it knows what a restored one has forgotten. Its lists only grow, each
// place written once, so whoever adds to one has seen all that is before: that settles every race between signers.

const MAX_PAIRS = 4;
const LAST_ATTEMPTS = 8;
const MAX_NOTE_TRIES = 3;

type Request = Omit<SigningRequest, 'signer'>;

async function readList(memory: SignerMemory, list: string): Promise<string[]> {
  const values: string[] = [];
  for (let value; (value = await memory.read(`${list}/${values.length}`)) !== undefined;) values.push(value);
  return values;
}

/** All that was agreed to for an intent, oldest first. */
export const recall = async (memory: SignerMemory, intentHash: string): Promise<Signing[]> =>
  (await readList(memory, `signed/${intentHash}`)).map((json) => JSON.parse(json) as Signing);

/** Moves the memory on to the database's token if it has the one before. Returns the token that it now has. */
export async function keepBeat(
  memory: SignerMemory,
  { books, token, previous }: Beat,
): Promise<string | null> {
  const key = `beat/${books}`;
  const kept = await memory.read(key);
  if (kept === token || (kept ?? null) !== previous) return kept ?? null;
  return (await memory.swap(key, kept, token)) ?? null;
}

export const readLastAttempts = async (memory: SignerMemory, { books }: Beat): Promise<string[]> =>
  (await memory.read(`last/${books}`))?.split(' ') ?? [];

/** Several are kept because requests come out of order: the very last may be one that a backup has. */
export async function noteAttempt(memory: SignerMemory, { books }: Beat, attemptId: string): Promise<void> {
  const key = `last/${books}`;
  let kept = await memory.read(key);
  // Whoever loses this often has lost to others that are as new.
  for (let tries = 0; tries < MAX_NOTE_TRIES && !kept?.includes(attemptId); tries++)
    kept = await memory.swap(
      key,
      kept,
      [...(kept?.split(' ') ?? []), attemptId].slice(-LAST_ATTEMPTS).join(' '),
    );
}

/** It must name all that was signed on the last pair: a restored database may not know the one that took it. */
function isReplaced({ replaces = [] }: Request, signings: Signing[]): boolean {
  const onLastPair = signings.filter(({ pair }) => pair === signings.at(-1)?.pair);
  return onLastPair.length > 0 && onLastPair.every(({ txHash }) => replaces.includes(txHash));
}

/** Adds to the intent's list, unless that would move it to another pair unasked. Gives what was there before. */
async function addSigning(
  memory: SignerMemory,
  request: Request,
  signing: Signing,
): Promise<{ earlier: Signing[]; added: boolean }> {
  const list = `signed/${request.intentHash}`;
  const earlier: Signing[] = [];
  while (earlier.length < MAX_SIGNINGS) {
    const key = `${list}/${earlier.length}`;
    const pairs = new Set([...earlier, signing].map(({ pair }) => pair));
    const follows = (earlier.at(-1) ?? signing).pair === signing.pair || isReplaced(request, earlier);
    const json = await (follows && pairs.size <= MAX_PAIRS
      ? memory.writeOnce(key, JSON.stringify(signing))
      : memory.read(key));
    if (json === undefined && follows) break;
    if (json === undefined) return { earlier, added: false };
    const kept = JSON.parse(json) as Signing;
    if (kept.txHash === signing.txHash) return { earlier, added: true };
    earlier.push(kept);
  }
  throw new SignerRefusal('pairs_exhausted', 'This intent has been signed as often as one may be.');
}

/** Makes the intent the claim's last holder, or gives the signings of the holder that stands in its way. */
async function takeClaim(
  memory: SignerMemory,
  request: Request,
  claim: string,
  isRebuild: boolean,
): Promise<Signing[]> {
  const list = `claim/${claim}`;
  for (let place = 0; ;) {
    const holder = await memory.writeOnce(`${list}/${place}`, request.intentHash);
    // Only a rebuild can find that another intent has taken its claim over since.
    if (holder === request.intentHash && !isRebuild) return [];
    const holders = await readList(memory, list);
    const last = holders.at(-1) ?? holder;
    if (last === request.intentHash) return [];
    const signings = await recall(memory, last);
    if (!isReplaced(request, signings)) return signings;
    place = holders.length;
  }
}

export interface Testimony {
  /** What may have paid this intent, its key or its reference. While there is any, nothing is signed. */
  against: Signing[];
  /** The intent has had another pair. */
  hasMoved: boolean;
}

/** Runs before each signature. An intent's first costs one write, and one more for each claim. */
export async function remember(
  memory: SignerMemory,
  request: Request,
  terms: Pick<Signing, 'attemptId' | 'pair' | 'sequence' | 'packed' | 'bid' | 'at'>,
): Promise<Testimony> {
  const { agentId, intentId, txHash, intent, claims = [] } = request;
  const signing = { agentId, intentId, txHash, content: contentOf(intent), ...terms };
  // First, so that a claim's holder always has a signing to show.
  const { earlier, added } = await addSigning(memory, request, signing);
  if (!added) return { against: earlier, hasMoved: false };
  const held = (
    await Promise.all(claims.map((claim) => takeClaim(memory, request, claim, earlier.length > 0)))
  ).flat();
  return {
    against: [...new Map(held.map((each) => [each.txHash, each])).values()],
    hasMoved: earlier.some(({ pair }) => pair !== terms.pair),
  };
}
