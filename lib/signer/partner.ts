import type { Transaction } from '@stellar/stellar-sdk/base';
import { planOf } from '../kinds/kinds.ts';
import { ACCOUNT_RESERVES, createdBy, entriesOf, sandwichOf } from '../kinds/partner.ts';
import { feeBump } from '../kinds/xdr/sponsorship.ts';
import type { SignRequest } from '../queue/messages.ts';
import { dailyCounter, type Exposure } from './allowance.ts';
import { mustMatch } from './match.ts';
import type { SignerMemory } from './memory.ts';
import { funderOf } from './owners.ts';
import { type Keyring, type KeySigner, type SignerCeilings, SignerRefusal } from './signer.ts';

// A funder signs only for agents whose keys were made for it, and never for more than reserves and a fee.

interface Services {
  keyring: Keyring;
  memory: SignerMemory;
  ceilings: SignerCeilings;
}

/** For a request whose envelope has been checked. */
export async function openPartner(
  { keyring, memory }: Services,
  request: SignRequest,
  { source }: Transaction,
): Promise<KeySigner | null> {
  const { partner, agentId, agentAddress } = request;
  const plan = planOf(request.intent);
  const created = createdBy(plan);
  if (created)
    mustMatch(
      partner?.agentId === created.agentId &&
        partner.address === created.address &&
        !partner.paysFee &&
        !partner.sponsors,
      'sponsored account',
    );
  if (!partner) return null;
  // Or its signature on a sandwich would also give its sequence number, and a fee that no ceiling of its own counts.
  mustMatch(source !== partner.address, 'source');
  mustMatch(!partner.paysFee || (source === agentAddress && !plan.handover), 'fee account');

  const [funder, sponsored] = created ? [agentId, partner.agentId] : [partner.agentId, agentId];
  // Any agent's id opens the one testnet key, so there the id says nothing.
  if (request.signer !== 'managed' || (await funderOf(memory, sponsored)) !== funder)
    throw new SignerRefusal('wrong_funder', 'This agent’s key was not made for that funder.');
  const key = await keyring.open({ kind: 'managed', agentId: partner.agentId });
  if (key.getAccountId() !== partner.address)
    throw new SignerRefusal('wrong_account', 'The request names an account that is not the other agent’s.');
  return key;
}

export async function spendFundersCeilings(
  { memory, ceilings }: Services,
  { intent, agentAddress, partner }: SignRequest,
  { slot, feeSlot = slot, fee }: Exposure,
  now: number,
): Promise<void> {
  const plan = planOf(intent);
  const sandwich = sandwichOf(plan, agentAddress, partner);
  // Only the pinned key can take an old one's place, and nothing may keep that off.
  if (sandwich && !plan.rescues) {
    const count = dailyCounter(memory, sandwich.sponsor, now);
    // The ledger holds each entry once, so an agent cannot use the ceiling up by asking again and again.
    const reserve = (entry: string, reserves: bigint): Promise<void> =>
      count('sponsored reserves', `${sandwich.account}/${entry}`, reserves, ceilings.dailyReserves);
    if (sandwich.creates) await reserve('account', ACCOUNT_RESERVES);
    for (const entry of entriesOf(plan)) await reserve(entry, 1n);
  }
  if (partner?.paysFee && ceilings.dailyFees !== null) {
    const what = plan.rescues ? 'sponsored withdrawal fees' : 'sponsored fees';
    await dailyCounter(memory, partner.address, now)(what, feeSlot, fee, ceilings.dailyFees);
  }
}

/** The signer builds the fee bump itself, round the envelope that it has just signed. */
export const signFeeBump = async (key: KeySigner, signed: Transaction): Promise<string> =>
  Buffer.from(await key.signHash(feeBump(signed, key.getAccountId()).hash())).toString('base64');
