import { Asset, Operation } from '@stellar/stellar-sdk/base';
import { STROOPS_PER_UNIT } from '../../lib/core/amount.ts';
import { addressOf, signOutside } from './keys.ts';
import { USD } from './kinds.ts';
import { assetsOf, type Scenario } from './scenario.ts';

export const PAYEES = ['payee-1', 'payee-2'].map(addressOf);
/** An account that no policy names. */
export const STRANGER = addressOf('stranger');

/** The sequence number of an account that the first ledger funded. */
const FIRST_SEQUENCE = 1n << 32n;

export interface Genesis {
  funds: Map<string, bigint>;
  /** What the second ledger applies. */
  envelopes: string[];
}

async function makeGenesis(
  agentIds: string[],
  channels: string[],
  issued: boolean,
  created: string[],
): Promise<Genesis> {
  const holders = [...agentIds, 'payee-1', 'payee-2', 'stranger'];
  const signer = { ed25519PublicKey: addressOf('channels'), weight: 1 };
  const operations = [
    ...created.map((id) => Operation.createAccount({ destination: addressOf(id), startingBalance: '1000' })),
    ...channels.map((name) => Operation.setOptions({ source: addressOf(name), masterWeight: 0, signer })),
    ...(issued ? holders : []).map((name) => Operation.changeTrust({ source: addressOf(name), asset: USD })),
    ...(issued ? agentIds : []).map((id) =>
      Operation.payment({ destination: addressOf(id), asset: USD, amount: '1000' }),
    ),
    ...(issued
      ? [Operation.manageSellOffer({ selling: USD, buying: Asset.native(), amount: '1000', price: '1' })]
      : []),
  ];
  const signers = [...channels, ...(issued ? holders : [])];
  return {
    funds: new Map(
      [...holders, ...channels, 'issuer', 'seller']
        .filter((name) => !created.includes(name))
        .map((name) => [addressOf(name), (name === 'issuer' ? 9_000n : 1_000n) * STROOPS_PER_UNIT]),
    ),
    envelopes:
      operations.length > 0
        ? [(await signOutside(['issuer', ...signers], FIRST_SEQUENCE, operations)).xdr]
        : [],
  };
}

const made = new Map<string, Promise<Genesis>>();

/** The accounts of a scenario, with their trustlines and the channels' signer. */
export function genesisOf(scenario: Scenario) {
  const { agentIds, channels, wholeHistory } = scenario;
  const issued = assetsOf(scenario).length > 1;
  const key = String([agentIds, channels, issued, wholeHistory]);
  const genesis = made.get(key) ?? makeGenesis(agentIds, channels, issued, wholeHistory ? agentIds : []);
  made.set(key, genesis);
  return genesis;
}
