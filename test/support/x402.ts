import { Networks } from '@stellar/stellar-sdk/base';
import { encodePaymentRequiredHeader } from '@x402/core/http';
import { facilitatorFor, TESTNET } from '../../examples/seller/x402.ts';

/** The facilitator knows only the public networks' names, so the sandbox runs under this one's passphrase. */
export const X402_NETWORK = TESTNET;

export const facilitatorOn = (ledgerUrl, keypair) => facilitatorFor(ledgerUrl, Networks.TESTNET, keypair);

export const termsOf = (asset, payTo, stroops, maxTimeoutSeconds = 300) => ({
  scheme: 'exact',
  network: X402_NETWORK,
  amount: String(stroops),
  asset,
  payTo,
  maxTimeoutSeconds,
  extra: { areFeesSponsored: true },
});

export const paymentRequired = (...accepts) =>
  encodePaymentRequiredHeader({ x402Version: 2, resource: { url: 'http://seller.test/report' }, accepts });
