import { Address, nativeToScVal, xdr } from '@stellar/stellar-sdk/base';
import { lumensContract } from './lumens.ts';

function event(
  type: xdr.ContractEventType,
  contract: Address | undefined,
  topics: xdr.ScVal[],
  data: xdr.ScVal,
): xdr.ContractEvent {
  return new xdr.ContractEvent({
    ext: xdr.ExtensionPoint.v0(),
    contractId: contract ? new xdr.ContractId(contract.toBuffer()) : null,
    type,
    body: xdr.ContractEventBody.v0(new xdr.ContractEventV0({ topics, data })),
  });
}

export const contractEvent = (contract: Address, topics: xdr.ScVal[], data: xdr.ScVal): xdr.ContractEvent =>
  event(xdr.ContractEventType.contract, contract, topics, data);

/** A failure outside any contract, as a base64 DiagnosticEvent. */
export function diagnosticOf(reason: string): string {
  const [topic, data] = [xdr.ScVal.scvSymbol('error'), xdr.ScVal.scvString(reason)];
  return new xdr.DiagnosticEvent({
    inSuccessfulContractCall: false,
    event: event(xdr.ContractEventType.diagnostic, undefined, [topic], data),
  }).toXdr('base64');
}

/** The fee taken before the ledger's transactions, and its refund after them as a negative fee. */
export function feeEvents(
  passphrase: string,
  payer: string,
  taken: bigint,
  refund: bigint,
): xdr.TransactionEvent[] {
  const Stage = xdr.TransactionEventStage;
  const topics = [xdr.ScVal.scvSymbol('fee'), new Address(payer).toScVal()];
  const fee = (stage: xdr.TransactionEventStage, amount: bigint): xdr.TransactionEvent[] => {
    if (amount === 0n) return [];
    const data = nativeToScVal(amount, { type: 'i128' });
    const body = contractEvent(lumensContract(passphrase), topics, data);
    return [new xdr.TransactionEvent({ stage, event: body })];
  };
  return [
    ...fee(Stage.transactionEventStageBeforeAllTxs, taken),
    ...fee(Stage.transactionEventStageAfterAllTxs, -refund),
  ];
}
