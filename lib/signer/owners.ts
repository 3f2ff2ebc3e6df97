import { OTHER_ACCOUNTS, type Pins, type Treasuries } from '../kinds/pins.ts';
import { planOf } from '../kinds/kinds.ts';
import type { HeldFor, KeyOwner, SigningRequest } from '../queue/messages.ts';
import type { SignerMemory } from './memory.ts';
import { type Keyring, type KeySigner, SignerRefusal } from './signer.ts';

// Whose an account is, as the signer alone remembers it.

const FIRST_OWNER = 'owners/first';
const SEVERAL_OWNERS = 'owners/several';

const ownerEntry = (agentId: string): string => `owner/${agentId}`;
const funderEntry = (agentId: string): string => `funder/${agentId}`;

export const funderOf = (memory: SignerMemory, agentId: string): Promise<string | undefined> =>
  memory.read(funderEntry(agentId));

/** A key that is older than this memory is taken for a sole owner's, unless the deployment says whose it is. */
async function checkFunder(
  keyring: Keyring,
  memory: SignerMemory,
  { treasury }: Pins,
  agentId: string,
  { ownerId, amongOthers }: HeldFor,
): Promise<void> {
  const agentAddress = (await keyring.open({ kind: 'managed', agentId })).getAccountId();
  const accountOwners =
    treasury === null || typeof treasury === 'string' ? new Map() : treasury.accountOwners;
  const known = await ownerOf(memory, { accountOwners }, { signer: 'managed', agentId, agentAddress });
  const isSole = !amongOthers && (await memory.read(SEVERAL_OWNERS)) === undefined;
  if (known === undefined ? !isSole : known !== ownerId)
    throw new SignerRefusal('wrong_funder', 'The signer does not know the funder to be this owner’s.');
}

/**
 * The owner and the funder are written before the key exists, and never for a key that exists already. So no key made here
 * lacks one, and no later request can claim a key that may hold funds.
 */
export async function createOwnedKey(
  keyring: Keyring,
  memory: SignerMemory,
  key: Exclude<KeyOwner, { kind: 'channels' }>,
  heldFor: HeldFor,
  pins: Pins,
): Promise<KeySigner> {
  const { ownerId, amongOthers, fundedBy } = heldFor;
  if (fundedBy) await checkFunder(keyring, memory, pins, fundedBy, heldFor);
  const entry = ownerEntry(key.agentId);
  const signer = await keyring.create(key, async () => {
    if ((await memory.writeOnce(entry, ownerId)) === ownerId && fundedBy)
      await memory.writeOnce(funderEntry(key.agentId), fundedBy);
  });
  if (((await memory.read(entry)) ?? ownerId) !== ownerId)
    throw new SignerRefusal('wrong_owner', 'This agent’s key was made for another owner.');
  if (amongOthers || (await memory.writeOnce(FIRST_OWNER, ownerId)) !== ownerId)
    await memory.writeOnce(SEVERAL_OWNERS, 'true');
  return signer;
}

async function ownerOf(
  memory: SignerMemory,
  { accountOwners }: Pick<Treasuries, 'accountOwners'>,
  { signer, agentId, agentAddress }: Pick<SigningRequest, 'signer' | 'agentId' | 'agentAddress'>,
): Promise<string | undefined> {
  // Any agent's id opens the one testnet key, so there the id says nothing.
  const bound = signer === 'managed' ? await memory.read(ownerEntry(agentId)) : undefined;
  return bound ?? accountOwners.get(agentAddress) ?? accountOwners.get(OTHER_ACCOUNTS);
}

/** For an intent whose destination is known to be some owner's treasury. */
export async function checkOwnTreasury(
  memory: SignerMemory,
  { treasury }: Pins,
  request: SigningRequest,
): Promise<void> {
  const { intent, agentAddress } = request;
  const { toTreasury } = planOf(intent);
  if (toTreasury.length === 0) return;
  if (treasury === null || typeof treasury === 'string') {
    if ((await memory.read(SEVERAL_OWNERS)) === undefined) return;
    const message = 'This deployment has several owners, so TREASURY_ADDRESS must be ownerId=ADDRESS,….';
    throw new SignerRefusal('treasury_shared', message);
  }
  const ownerId = await ownerOf(memory, treasury, request);
  if (ownerId === undefined) {
    const cure = `The operator can add ${agentAddress}=ownerId to ACCOUNT_OWNERS.`;
    throw new SignerRefusal('owner_unknown', `The signer does not know whose account this is. ${cure}`);
  }
  if (toTreasury.some((address) => address !== treasury.byOwner.get(ownerId)))
    throw new SignerRefusal('not_pinned', 'That is not the treasury of this account’s owner.');
}
