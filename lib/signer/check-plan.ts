import { isContract } from '../core/address.ts';
import { formatAmount } from '../core/amount.ts';
import { type Call, everyCall, withMoves } from '../kinds/calls.ts';
import { canonicalJson } from '../core/hash.ts';
import { type BoundIntent, intentHash } from '../kinds/bound.ts';
import { everyTreasury, type Pins } from '../kinds/pins.ts';
import { assetsByToken } from '../kinds/xdr/assets.ts';
import type { Plan } from '../kinds/plan.ts';
import { planOf } from '../kinds/kinds.ts';
import { mustMatch } from './match.ts';
import { checkRecoveryChange } from './recovery.ts';
import { type SignerCeilings, SignerRefusal } from './signer.ts';

function checkPins({ toTreasury, operations }: Plan, ownKey: string, pins: Pins): void {
  const mustBePinned = (isPinned: boolean, pin: keyof Pins): void => {
    if (!isPinned)
      throw new SignerRefusal('not_pinned', `That is not the ${pin} address that this deployment pins.`);
  };
  for (const address of toTreasury) mustBePinned(everyTreasury(pins).includes(address), 'treasury');
  for (const operation of operations) {
    if (operation.type === 'change_keys') checkRecoveryChange(operation, ownKey, pins);
    if (operation.type === 'write_registry') mustBePinned(operation.contractId === pins.registry, 'registry');
  }
}

/** The signer cannot know which contracts are agents' accounts, so it goes by the shape of their `pay`. */
const paysFromAccount = ({ function: name, args: [token, ...rest] }: Call): boolean =>
  name === 'pay' && token?.type === 'address' && isContract(token.value) && rest.length === 2;

/** The ceilings count what the intent says that its calls move, so that is worked out again here. */
function checkMoves({ call, assets }: Plan, { agentAddress, network }: BoundIntent): void {
  if (!call) return;
  const derived = withMoves(call.authorises, agentAddress, assetsByToken(assets, network));
  mustMatch(canonicalJson(derived) === canonicalJson(call.authorises), 'token transfers');
  if (everyCall(call.authorises).some(paysFromAccount))
    throw new SignerRefusal(
      'out_of_scope',
      'An account contract’s "pay" is signed only as a payment, which is counted.',
    );
}

/** Whether this deployment signs for such an intent at all, whatever bytes carry it. */
export function checkPlan(request: BoundIntent & { intentHash: string }, ceilings: SignerCeilings): void {
  if (request.network !== ceilings.networkPassphrase) {
    throw new SignerRefusal('wrong_network', 'The request is for another network than this signer’s.');
  }
  mustMatch(intentHash(request) === request.intentHash, 'intent hash');
  const plan = planOf(request.intent);
  checkPins(plan, request.agentAddress, ceilings.pins);
  checkMoves(plan, request);
  for (const [asset, stroops] of plan.draws) {
    const ceiling = ceilings.maxAmounts ? (ceilings.maxAmounts.get(asset) ?? 0n) : stroops;
    if (stroops > ceiling) {
      const message = `This deployment signs at most ${formatAmount(ceiling)} of this asset in one payment.`;
      throw new SignerRefusal('amount_ceiling', message);
    }
  }
}
