import { Asset } from '@stellar/stellar-sdk/base';
import { isContract } from '../../core/address.ts';
import { splitAsset } from '../../core/asset.ts';

export function toAsset(asset: string): Asset {
  const { code, issuer } = splitAsset(asset);
  return issuer === null ? Asset.native() : new Asset(code, issuer);
}

/** An asset's contract is a hash of the network and the asset, so no other token can pose as it. */
export const tokenOf = (asset: string, network: string): string =>
  isContract(asset) ? asset : toAsset(asset).contractId(network);

export const assetsByToken = (assets: readonly string[], network: string): Map<string, string> =>
  new Map(assets.map((asset) => [tokenOf(asset, network), asset]));
