import { Asset } from '@stellar/stellar-sdk/base';
import { Ledger } from '../../examples/ledger.ts';
import { startSeller } from '../../examples/seller/seller.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';

/** The example seller, selling for XLM. `keypair` pays its fees. */
export const startSandboxSeller = (ledgerUrl, keypair, payTo, stroops) =>
  startSeller(new Ledger(ledgerUrl, SANDBOX_PASSPHRASE, keypair), {
    asset: Asset.native().contractId(SANDBOX_PASSPHRASE),
    amount: String(stroops),
    payTo,
  });
