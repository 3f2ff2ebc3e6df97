import { hash } from 'node:crypto';
import { Address, Operation, StrKey, xdr } from '@stellar/stellar-sdk/base';
import type { ContractValue } from '../../kinds/contract-value.ts';
import { isUploaded, readInstance } from '../../stellar/soroban/storage.ts';
import { toScVal } from '../../kinds/xdr/values.ts';
import { CommandError } from '../exit.ts';
import { send, type Sender } from './send.ts';
import type { Wasm } from './wasm.ts';

const sha256 = (data: string | Uint8Array): Buffer => hash('sha256', data, 'buffer');

const originOf = ({ key }: Sender, label: string): xdr.ContractIdPreimage =>
  xdr.ContractIdPreimage.contractIdPreimageFromAddress(
    new xdr.ContractIdPreimageFromAddress({
      address: new Address(key.publicKey()).toScAddress(),
      salt: sha256(`purser/contract/1\n${label}`),
    }),
  );

/** The key and the label fix the address, so a second run finds what the first one made. */
export function addressFor(sender: Sender, label: string): string {
  const preimage = new xdr.HashIdPreimageContractId({
    networkId: sha256(sender.passphrase),
    contractIdPreimage: originOf(sender, label),
  });
  return StrKey.encodeContract(sha256(xdr.HashIdPreimage.envelopeTypeContractId(preimage).toXdr()));
}

export async function existsAlready(
  { soroban }: Sender,
  contractId: string,
  { wasmHash }: Wasm,
): Promise<boolean> {
  const instance = await readInstance(soroban, contractId);
  if (instance && instance.wasmHash !== wasmHash)
    throw new CommandError(
      `This key has deployed ${contractId} already, with other code (${instance.wasmHash}). Name that file with --wasm, or deploy another with --name.`,
    );
  return instance !== null;
}

export async function create(
  sender: Sender,
  label: string,
  wasm: Wasm,
  args: ContractValue[],
): Promise<void> {
  if (!(await isUploaded(sender.soroban, wasm.wasmHash))) {
    sender.session.tell('The code is not on this network yet. Creating the contract is priced once it is.');
    await send(sender, {
      purpose: 'upload the code',
      operation: Operation.uploadContractWasm({ wasm: wasm.code }),
    });
  }
  const creation = new xdr.CreateContractArgsV2({
    contractIdPreimage: originOf(sender, label),
    executable: xdr.ContractExecutable.contractExecutableWasm(Buffer.from(wasm.wasmHash, 'hex')),
    constructorArgs: args.map(toScVal),
  });
  const consent = new xdr.SorobanAuthorizationEntry({
    credentials: xdr.SorobanCredentials.sorobanCredentialsSourceAccount(),
    rootInvocation: new xdr.SorobanAuthorizedInvocation({
      function: xdr.SorobanAuthorizedFunction.sorobanAuthorizedFunctionTypeCreateContractV2HostFn(creation),
      subInvocations: [],
    }),
  });
  const func = xdr.HostFunction.hostFunctionTypeCreateContractV2(creation);
  await send(sender, {
    purpose: 'create the contract',
    operation: Operation.invokeHostFunction({ func, auth: [consent] }),
  });
}
