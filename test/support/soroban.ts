import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import {
  Account,
  Address,
  Asset,
  authorizeEntry,
  Contract,
  Keypair,
  nativeToScVal,
  Operation,
  scValToNative,
  StrKey,
  TransactionBuilder,
  xdr,
} from '@stellar/stellar-sdk/base';
import { Api, assembleTransaction, Server } from '@stellar/stellar-sdk/rpc';
import { findHost, SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { missing } from './needs.ts';

const CONTRACTS = ['agent_account', 'agent_registry', 'counter', 'hidden_transfer'];

export const wasmPath = (name) =>
  fileURLToPath(new URL(`../../contracts/target/wasm32v1-none/release/${name}.wasm`, import.meta.url));

/** For `describe.skipIf(missingSoroban())`. */
export const missingSoroban = () =>
  missing(
    'the Soroban host and contracts (.ci/contracts build)',
    findHost() !== undefined && CONTRACTS.every((name) => existsSync(wasmPath(name))),
  );

const isAddress = (text) =>
  StrKey.isValidEd25519PublicKey(text) ||
  StrKey.isValidContract(text) ||
  StrKey.isValidMed25519PublicKey(text);

/** A keypair or a G, M or C string is an address, a bigint an i128 and a number a u32. An ScVal stays as it is. */
export function scVal(value) {
  if (xdr.ScVal.is(value)) return value;
  if (value instanceof Keypair) return scVal(value.publicKey());
  if (typeof value === 'string' && isAddress(value)) return new Address(value).toScVal();
  if (typeof value === 'bigint') return nativeToScVal(value, { type: 'i128' });
  if (typeof value === 'number') return xdr.ScVal.scvU32(value);
  return Array.isArray(value) ? xdr.ScVal.scvVec(value.map(scVal)) : nativeToScVal(value);
}

/** A contract's struct. */
export const scRecord = (fields) =>
  xdr.ScVal.scvMap(
    Object.keys(fields)
      .sort()
      .map((name) => new xdr.ScMapEntry({ key: xdr.ScVal.scvSymbol(name), val: scVal(fields[name]) })),
  );

export const callOperation = (contract, name, ...args) =>
  new Contract(contract).call(name, ...args.map(scVal));

/** The real SDK against a sandbox that closes its own ledgers. `url` is the sandbox's, without /rpc. */
export function soroban(url, passphrase = SANDBOX_PASSPHRASE) {
  const server = new Server(`${url}/rpc`, { allowHttp: true });
  // The SDK decodes the header, and does not know protocol 30's.
  server.getLatestLedger = () => server._getLatestLedger();

  const build = (account, operation) =>
    new TransactionBuilder(account, { fee: '100000', networkPassphrase: passphrase })
      .addOperation(operation)
      .setTimeout(0)
      .build();

  async function simulate(transaction, authMode) {
    const simulation = await server.simulateTransaction(transaction, undefined, authMode);
    if (Api.isSimulationError(simulation)) throw new Error(simulation.error);
    return simulation;
  }

  /** Simulated, assembled and signed. `signers` are the keypairs of the other accounts that must authorise it. */
  async function prepare(keypair, operation, { signers = [], authMode } = {}) {
    const sequence = (await server.getAccount(keypair.publicKey())).sequenceNumber();
    const from = (body) => build(new Account(keypair.publicKey(), sequence), body);
    let transaction = from(operation);
    let simulation = await simulate(transaction, authMode);
    if (signers.length > 0) {
      const auth = await Promise.all(
        simulation.result.auth.map(async (entry) => {
          const needed = entry.credentials.value?.address;
          const signer =
            needed && signers.find((key) => key.publicKey() === String(Address.fromScAddress(needed)));
          return signer ? authorizeEntry(entry, signer, simulation.latestLedger + 10_000, passphrase) : entry;
        }),
      );
      transaction = from(Operation.invokeHostFunction({ ...transaction.operations[0], auth }));
      simulation = await simulate(transaction);
    }
    const assembled = assembleTransaction(transaction, simulation).build();
    assembled.sign(keypair);
    return assembled;
  }

  /** Waits for the ledger, and gives the SDK's `getTransaction` reply, for a failure too. */
  async function submit(transaction) {
    const { status, hash, errorResult, latestLedger } = await server.sendTransaction(transaction);
    if (status !== 'PENDING') throw new Error(`The ledger refused it: ${errorResult?.result.type ?? status}`);
    for (;;) {
      const reply = await server.getTransaction(hash);
      if (reply.status !== 'NOT_FOUND') return reply;
      if (reply.latestLedger > latestLedger + 5) throw new Error(`The ledger dropped ${hash}.`);
      await sleep(10);
    }
  }

  /** Any host function, from simulation to its return value. A failure throws. */
  async function send(keypair, operation, options) {
    const reply = await submit(await prepare(keypair, operation, options));
    if (reply.status !== 'SUCCESS')
      throw new Error(`It failed in the ledger: ${JSON.stringify(reply.resultXdr)}`);
    return scValToNative(reply.returnValue);
  }

  async function read(contract, name, ...args) {
    const nobody = new Account(StrKey.encodeEd25519PublicKey(new Uint8Array(32)), '0');
    return scValToNative(
      (await simulate(build(nobody, callOperation(contract, name, ...args)))).result.retval,
    );
  }

  async function deploy(keypair, name, ...args) {
    const wasmHash = await send(
      keypair,
      Operation.uploadContractWasm({ wasm: readFileSync(wasmPath(name)) }),
    );
    const [address, constructorArgs] = [new Address(keypair.publicKey()), args.map(scVal)];
    return send(
      keypair,
      Operation.createCustomContract({ address, wasmHash, constructorArgs, salt: randomBytes(32) }),
    );
  }

  return {
    server,
    /** The XLM contract, which needs no deploying. */
    xlm: Asset.native().contractId(passphrase),
    prepare,
    submit,
    send,
    read,
    deploy,
    call: (keypair, contract, name, ...args) => send(keypair, callOperation(contract, name, ...args)),
    /** `asset` is CODE:ISSUER. */
    deployAsset: (keypair, asset) =>
      send(keypair, Operation.createStellarAssetContract({ asset: new Asset(...asset.split(':')) })),
    balance: (token, holder) => read(token, 'balance', holder),
  };
}
