import { Operation, type xdr } from '@stellar/stellar-sdk/base';
import { namedAssets, XLM } from '../../core/asset.ts';
import { PASSPHRASES } from '../../core/networks.ts';
import { toAsset } from '../../kinds/xdr/assets.ts';

const { USDC = '', EURC = '' } = namedAssets(PASSPHRASES.sandbox);

/** What is sold, how much, for what, and the price of one. The XLM comes from what friendbot gave the issuer. */
const OFFERS = [
  [USDC, '1000000', XLM, '4'],
  [XLM, '9000', USDC, '0.255'],
  [EURC, '1000000', USDC, '1.1'],
  [USDC, '1000000', EURC, '0.92'],
] as const;

export const practiceOffers = (): xdr.Operation[] =>
  OFFERS.map(([selling, amount, buying, price]) =>
    Operation.manageSellOffer({ selling: toAsset(selling), buying: toAsset(buying), amount, price }),
  );
