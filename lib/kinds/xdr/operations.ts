import { Operation, type xdr } from '@stellar/stellar-sdk/base';
import type { FixedOperation } from '../plan.ts';
import { toAsset } from './assets.ts';

/** Gate 4 builds these bytes, and the signer takes no others. So a new operation of this sort needs a case only here. */
export function fixedOperation(operation: FixedOperation, source?: string): xdr.Operation {
  switch (operation.type) {
    case 'trust':
      return Operation.changeTrust({ source, asset: toAsset(operation.asset), limit: operation.limit });
    case 'path_pay':
      return Operation.pathPaymentStrictReceive({
        source,
        sendAsset: toAsset(operation.sendAsset),
        sendMax: operation.sendMax,
        destination: operation.to,
        destAsset: toAsset(operation.asset),
        destAmount: operation.amount,
        path: operation.path.map(toAsset),
      });
  }
}
