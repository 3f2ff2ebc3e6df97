import { Address, Asset, scValToNative, type Transaction } from '@stellar/stellar-sdk/base';
import { formatAmount, STROOPS_PER_UNIT, toStroops } from '../../lib/core/amount.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/sandbox.ts';
import { addressOf } from './keys.ts';

// A new kind of order is a row of KINDS, and a case of `transfersOf` if the ledger shows it in a new way.

export const USD = new Asset('USD', addressOf('issuer'));
export const XLM_CONTRACT = Asset.native().contractId(SANDBOX_PASSPHRASE);

const nameOf = (asset: Asset) => (asset.isNative() ? 'XLM' : `${asset.code}:${asset.issuer}`);

export interface Terms {
  /** Its intents have this as their reason. */
  name: string;
  agentId: string;
  destination: string;
  asset: string;
  /** No two orders have the same, so the ledger alone shows which one a payment is for. */
  stroops: bigint;
  memo: { type: 'text'; value: string } | undefined;
}

interface Kind {
  /** The type of intent, which the agent must be allowed. */
  type: 'payment' | 'contract_call' | 'x402';
  asset: string;
  /** What the payee gets, bought one for one with `asset`. */
  delivers?: string;
  /** The share of runs that order it. */
  share: number;
  /** It needs RPC and the Soroban host, whose every call costs as much as a whole small run. */
  contracts?: true;
  request(terms: Terms): object;
}

const payment = ({ asset, destination, stroops, memo }: Terms) => ({
  asset,
  destination,
  amount: formatAmount(stroops),
  memo,
});

export const KINDS = {
  'XLM payment': { type: 'payment', asset: 'XLM', share: 0.85, request: payment },
  'issued asset': { type: 'payment', asset: nameOf(USD), share: 0.2, request: payment },
  'path payment': {
    type: 'payment',
    asset: 'XLM',
    delivers: nameOf(USD),
    share: 0.03,
    request: (terms) => ({
      ...payment({ ...terms, asset: nameOf(USD) }),
      payWith: { asset: 'XLM', max: formatAmount(terms.stroops + STROOPS_PER_UNIT / 2n) },
    }),
  },
  'contract call': {
    type: 'contract_call',
    asset: 'XLM',
    share: 0.012,
    contracts: true,
    request: ({ agentId, destination, stroops }) => ({
      contractId: XLM_CONTRACT,
      function: 'transfer',
      args: [
        { type: 'address', value: addressOf(agentId) },
        { type: 'address', value: destination },
        { type: 'i128', value: String(stroops) },
      ],
    }),
  },
  x402: {
    type: 'x402',
    asset: 'XLM',
    share: 0.012,
    contracts: true,
    request: ({ name, destination, stroops }) => ({
      paymentRequired: {
        x402Version: 2,
        resource: { url: `http://seller.test/${name}` },
        accepts: [
          {
            scheme: 'exact',
            network: 'stellar:sandbox',
            amount: String(stroops),
            asset: XLM_CONTRACT,
            payTo: destination,
            maxTimeoutSeconds: 30,
            extra: { areFeesSponsored: true },
          },
        ],
      },
    }),
  },
} satisfies Record<string, Kind>;

export type KindName = keyof typeof KINDS;
export const kindOf = (name: KindName): Kind => KINDS[name];

export interface Transfer {
  from: string;
  to: string;
  asset: string;
  stroops: bigint;
}

/** A pack's last operation moves its source's sequence number on. */
export const isPack = ({ operations }: Transaction) =>
  operations.length > 1 && operations.at(-1)?.type === 'bumpSequence';

/** What each operation moves, if it succeeds. One that no order could have asked for moves nothing to nobody. */
export const transfersOf = (envelope: Transaction): Transfer[] =>
  envelope.operations.slice(0, isPack(envelope) ? -1 : undefined).map((operation) => {
    const from = operation.source ?? envelope.source;
    if (operation.type === 'payment')
      return {
        from,
        to: operation.destination,
        asset: nameOf(operation.asset),
        stroops: toStroops(operation.amount),
      };
    if (operation.type === 'pathPaymentStrictReceive' && operation.destAsset.equals(USD))
      return {
        from,
        to: operation.destination,
        asset: nameOf(operation.sendAsset),
        stroops: toStroops(operation.destAmount),
      };
    if (operation.type === 'invokeHostFunction' && operation.func.type === 'hostFunctionTypeInvokeContract') {
      const { contractAddress, functionName, args } = operation.func.value;
      const [payer, to, stroops] = args.map((value) => scValToNative(value));
      if (
        String(Address.fromScAddress(contractAddress)) === XLM_CONTRACT &&
        String(functionName) === 'transfer'
      )
        return { from: payer, to, asset: 'XLM', stroops };
    }
    return { from, to: '', asset: '', stroops: 0n };
  });
