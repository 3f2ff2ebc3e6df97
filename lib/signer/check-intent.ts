import { isContract } from '../core/address.ts';
import { formatAmount } from '../core/amount.ts';
import { type Call, everyCall, withMoves } from '../kinds/calls.ts';
import { type BoundIntent, canonicalJson, intentHash } from '../core/hash.ts';
import { goesToTreasury } from '../kinds/system.ts';
import { assetsOf, drawsOf } from '../kinds/outflow.ts';
import { everyTreasury, type Pins } from '../kinds/pins.ts';
import { assetsByToken } from '../kinds/xdr/assets.ts';
import { mustMatch } from './match.ts';
import { checkRecoveryChange } from './recovery.ts';
import { type SignerCeilings, SignerRefusal } from './signer.ts';

function checkPins({ intent, agentAddress: ownKey }: BoundIntent, pins: Pins): void {
  const mustBePinned = (isPinned: boolean, pin: keyof Pins): void => {
    if (!isPinned)
      throw new SignerRefusal('not_pinned', `That is not the ${pin} address that this deployment pins.`);
  };
  if (goesToTreasury(intent)) mustBePinned(everyTreasury(pins).includes(intent.destination), 'treasury');
  else if (intent.type === 'recovery_signer') checkRecoveryChange(intent, ownKey, pins);
  else if (intent.type === 'registry') mustBePinned(intent.contractId === pins.registry, 'registry');
}

/** The signer cannot know which contracts are agents' accounts, so it goes by the shape of their `pay`. */
const paysFromAccount = ({ function: name, args: [token, ...rest] }: Call): boolean =>
  name === 'pay' && token?.type === 'address' && isContract(token.value) && rest.length === 2;

/** The ceilings count what the intent says that its calls move, so that is worked out again here. */
function checkMoves({ intent, agentAddress, network }: BoundIntent): void {
  if (intent.type !== 'contract_call') return;
  const derived = withMoves(intent.authorises, agentAddress, assetsByToken(assetsOf(intent), network));
  mustMatch(canonicalJson(derived) === canonicalJson(intent.authorises), 'token transfers');
  if (everyCall(intent.authorises).some(paysFromAccount))
    throw new SignerRefusal(
      'out_of_scope',
      'An account contract’s "pay" is signed only as a payment, which is counted.',
    );
}

/** Whether this deployment signs for such an intent at all, whatever bytes carry it. */
export function checkIntent(request: BoundIntent & { intentHash: string }, ceilings: SignerCeilings): void {
  if (request.network !== ceilings.networkPassphrase) {
    throw new SignerRefusal('wrong_network', 'The request is for another network than this signer’s.');
  }
  mustMatch(intentHash(request) === request.intentHash, 'intent hash');
  checkPins(request, ceilings.pins);
  checkMoves(request);
  for (const [asset, stroops] of drawsOf(request.intent)) {
    const ceiling = ceilings.maxAmounts ? (ceilings.maxAmounts.get(asset) ?? 0n) : stroops;
    if (stroops > ceiling) {
      const message = `This deployment signs at most ${formatAmount(ceiling)} of this asset in one payment.`;
      throw new SignerRefusal('amount_ceiling', message);
    }
  }
}
