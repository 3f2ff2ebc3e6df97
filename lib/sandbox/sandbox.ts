import { StrKey } from '@stellar/stellar-sdk/base';
import { Hono } from 'hono';
import type { Context } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { BASE_FEE, XLM } from './entries.ts';
import { FRIENDBOT_STROOPS } from './friendbot.ts';
import { horizonRoutes } from './horizon/routes.ts';
import { Network } from './network.ts';
import { rpcRoutes } from './rpc/routes.ts';
import { HostUnavailable } from './soroban/host.ts';

export const SANDBOX_PASSPHRASE = 'Standalone Network ; February 2017';

const NEWEST_PROTOCOL = 30;
const MAX_BODY_BYTES = 512 * 1024;
const MAX_SKIP = 10_000_000;

export interface SandboxOptions {
  passphrase?: string;
  /** The protocol that it reports, and whose headers it serves. The Soroban host keeps its own. */
  protocolVersion?: number;
  /** The clock, in milliseconds. */
  now?: () => number;
  /** A journal that carries accounts and history across restarts. */
  stateFile?: string;
  /** Operations per ledger. */
  capacity?: number;
  /** How many ledgers of history Horizon and RPC answer for. */
  retentionLedgers?: number;
  /** The expected time between ledgers. A transaction that expires within two of them is refused. */
  closeMs?: number;
  /** The path of `purser-host`, which runs contracts. By default PURSER_HOST_BINARY, or the one in contracts/target. */
  hostBinary?: string;
}

export interface SandboxTransaction {
  hash: string;
  ledger: number;
  /** Unix seconds. */
  closeTime: number;
  successful: boolean;
  feeCharged: bigint;
  envelopeXdr: string;
}

export interface Sandbox {
  /** Horizon at /, RPC at /rpc, friendbot at /friendbot. */
  fetch: (request: Request) => Promise<Response>;
  /** Closes one ledger now. */
  close: () => void;
  /** Closes this many empty ledgers at once, at the clock's time, so that contract entries expire. */
  skip: (ledgers: number) => void;
  /** Creates an account, or adds to its balance, at once and with no transaction. */
  fund: (address: string, stroops?: bigint) => void;
  /** Makes or resets the liquidity pool of two assets, with these stroops of each, at once and with no transaction. */
  setPool: (reserves: Record<string, bigint>) => void;
  /** Fills each ledger from now on with outside traffic at this bid; null ends it. */
  setSurge: (stroopsPerOperation: bigint | null) => void;
  /** `asset` is XLM or CODE:ISSUER. Null with no such account or trustline. */
  balance: (address: string, asset?: string) => bigint | null;
  /** Everything applied, in order. */
  transactions: () => SandboxTransaction[];
}

function requireCount(name: string, value: number | undefined, max = 2 ** 31 - 1): void {
  if (value !== undefined && !(Number.isInteger(value) && value > 0 && value <= max)) {
    throw new RangeError(`${name} must be a whole number from 1 to ${max}, not ${value}.`);
  }
}

function answerError(error: Error, c: Context): Response {
  if (error instanceof HTTPException) {
    const response = error.getResponse();
    return c.newResponse(response.body, response);
  }
  if (!(error instanceof HostUnavailable)) console.error(error);
  const type = 'https://stellar.org/horizon-errors/server_error';
  const body = { type, title: 'Internal Server Error', status: 500, detail: error.message };
  return c.json(body, 500, { 'Content-Type': 'application/problem+json; charset=utf-8' });
}

/** A ledger with no timer and no randomness: it moves only when `close` is called. */
export function createSandbox(options: SandboxOptions = {}): Sandbox {
  const {
    passphrase = SANDBOX_PASSPHRASE,
    protocolVersion = NEWEST_PROTOCOL,
    now = Date.now,
    capacity = 1000,
    stateFile,
    retentionLedgers,
    hostBinary,
  } = options;
  requireCount('protocolVersion', protocolVersion);
  requireCount('capacity', capacity);
  requireCount('retentionLedgers', retentionLedgers);
  requireCount('closeMs', options.closeMs);
  const closeMs = options.closeMs ?? 0;
  const network = new Network({
    passphrase,
    protocolVersion,
    now,
    capacity,
    stateFile,
    retentionLedgers,
    closeMs,
    hostBinary,
  });
  const app = new Hono()
    .post('*', bodyLimit({ maxSize: MAX_BODY_BYTES }))
    .route('/', rpcRoutes(network))
    .route('/', horizonRoutes(network))
    .onError(answerError);

  return {
    fetch: async (request) => app.fetch(request),
    close: () => network.close(),
    skip(ledgers) {
      requireCount('The ledgers to skip', ledgers, MAX_SKIP);
      network.skip(ledgers);
    },
    fund(address, stroops = FRIENDBOT_STROOPS) {
      if (!StrKey.isValidEd25519PublicKey(address)) throw new TypeError('Only a G address can be funded.');
      network.fund(address, stroops);
    },
    setPool: (reserves) => network.setPool(reserves),
    setSurge(bid) {
      if (bid !== null && bid < BASE_FEE) throw new RangeError(`A surge bids at least ${BASE_FEE} stroops.`);
      network.queue.surge = bid;
    },
    balance: (address, asset = XLM) => network.state.holder(address, asset)?.balance ?? null,
    transactions: () =>
      network.history.transactions.map(
        ({ hash, ledger, closeTime, successful, feeCharged, envelopeXdr }) => ({
          hash,
          ledger,
          closeTime,
          successful,
          feeCharged,
          envelopeXdr,
        }),
      ),
  };
}
