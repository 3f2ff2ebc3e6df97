import { findHost, SANDBOX_PASSPHRASE, serveSandbox } from '../sandbox/index.ts';
import { untilAskedToStop } from './signals.ts';

export async function runLedger(options: { port: number; closeMs: number }): Promise<void> {
  const served = await serveSandbox(options);
  console.log(`Sandbox ledger at ${served.url}
  Horizon     ${served.url}
  RPC         ${served.url}/rpc
  Friendbot   ${served.url}/friendbot?addr=G…
  Passphrase  ${SANDBOX_PASSPHRASE}
  Contracts   ${findHost() ?? 'off until the Soroban host is built: run `cargo build` in contracts/'}`);
  await untilAskedToStop();
  await served.stop();
}
