import { OTHER_ACCOUNTS, type Pins, type Treasuries } from '../kinds/pins.ts';
import { planOf } from '../kinds/kinds.ts';
import type { HeldFor, KeyOwner, SigningRequest } from '../queue/messages.ts';
import type { SignerMemory } from './memory.ts';
import { type Keyring, type KeySigner, SignerRefusal } from './signer.ts';

// Whose an account is, as the signer alone remembers it.

const FIRST_OWNER = 'owners/first';
const SEVERAL_OWNERS = 'owners/several';

const ownerEntry = (agentId: string): string => `owner/${agentId}`;

/**
 * The owner is written before the key exists, and never for a key that exists already. So no key made here
 * lacks one, and no later request can claim a key that may hold funds.
 */
export async function createOwnedKey(
  keyring: Keyring,
  memory: SignerMemory,
  key: Exclude<KeyOwner, { kind: 'channels' }>,
  { ownerId, amongOthers }: HeldFor,
): Promise<KeySigner> {
  const entry = ownerEntry(key.agentId);
  const signer = await keyring.create(key, async () => {
    await memory.writeOnce(entry, ownerId);
  });
  if (((await memory.read(entry)) ?? ownerId) !== ownerId)
    throw new SignerRefusal('wrong_owner', 'This agent’s key was made for another owner.');
  if (amongOthers || (await memory.writeOnce(FIRST_OWNER, ownerId)) !== ownerId)
    await memory.writeOnce(SEVERAL_OWNERS, 'true');
  return signer;
}

async function ownerOf(
  memory: SignerMemory,
  { accountOwners }: Treasuries,
  { signer, agentId, agentAddress }: SigningRequest,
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
