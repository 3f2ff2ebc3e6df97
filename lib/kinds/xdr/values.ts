import { Address, nativeToScVal, scValToNative, xdr } from '@stellar/stellar-sdk/base';
import type { AuthorisedCall, Call } from '../calls.ts';
import type { ContractValue, IntegerType } from '../contract-value.ts';

export function toScVal(value: ContractValue): xdr.ScVal {
  switch (value.type) {
    case 'void':
      return xdr.ScVal.scvVoid();
    case 'bool':
      return xdr.ScVal.scvBool(value.value);
    case 'bytes':
      return xdr.ScVal.scvBytes(Buffer.from(value.value, 'hex'));
    case 'u32':
    case 'i32':
      return nativeToScVal(Number(value.value), { type: value.type });
    case 'vec':
      return xdr.ScVal.scvVec(value.value.map(toScVal));
    case 'map':
      // In the order given, which the host requires to be ascending.
      return xdr.ScVal.scvMap(
        value.value.map(
          (entry) => new xdr.ScMapEntry({ key: toScVal(entry.key), val: toScVal(entry.value) }),
        ),
      );
    default:
      return nativeToScVal(value.value, { type: value.type });
  }
}

/** Never throws. A value that no intent can hold becomes a symbol that no schema accepts. */
export function fromScVal(value: xdr.ScVal): ContractValue {
  switch (value.type) {
    case 'scvVoid':
      return { type: 'void' };
    case 'scvBool':
      return { type: 'bool', value: value.b };
    case 'scvBytes':
      return { type: 'bytes', value: Buffer.from(value.bytes.toBytes()).toString('hex') };
    case 'scvString':
      return { type: 'string', value: Buffer.from(value.str.bytes).toString() };
    case 'scvSymbol':
      return { type: 'symbol', value: Buffer.from(value.sym.bytes).toString() };
    case 'scvAddress':
      return { type: 'address', value: Address.fromScAddress(value.address).toString() };
    case 'scvVec':
      return { type: 'vec', value: (value.vec ?? []).map(fromScVal) };
    case 'scvMap':
      return {
        type: 'map',
        value: (value.map ?? []).map(({ key, val }) => ({ key: fromScVal(key), value: fromScVal(val) })),
      };
    default: {
      const type = value.type.slice('scv'.length).toLowerCase();
      return /^(?:[iu]\d+|timepoint|duration)$/.test(type)
        ? { type: type as IntegerType, value: String(scValToNative(value)) }
        : { type: 'symbol', value: `<${type}>` };
    }
  }
}

const toArguments = (call: Call): xdr.InvokeContractArgs =>
  new xdr.InvokeContractArgs({
    contractAddress: new Address(call.contractId).toScAddress(),
    functionName: call.function,
    args: call.args.map(toScVal),
  });

export const fromArguments = ({ contractAddress, functionName, args }: xdr.InvokeContractArgs): Call => ({
  contractId: Address.fromScAddress(contractAddress).toString(),
  function: String(functionName),
  args: args.map(fromScVal),
});

export const toHostFunction = (call: Call): xdr.HostFunction =>
  xdr.HostFunction.hostFunctionTypeInvokeContract(toArguments(call));

export const toInvocation = (call: AuthorisedCall): xdr.SorobanAuthorizedInvocation =>
  new xdr.SorobanAuthorizedInvocation({
    function: xdr.SorobanAuthorizedFunction.sorobanAuthorizedFunctionTypeContractFn(toArguments(call)),
    subInvocations: call.calls.map(toInvocation),
  });

/** Never throws. Creating a contract becomes a call that no schema accepts. */
export const fromInvocation = ({
  function: target,
  subInvocations,
}: xdr.SorobanAuthorizedInvocation): AuthorisedCall => ({
  ...(target.type === 'sorobanAuthorizedFunctionTypeContractFn'
    ? fromArguments(target.contractFn)
    : { contractId: '', function: '<create contract>', args: [] }),
  calls: subInvocations.map(fromInvocation),
});
