import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import {
  decodePaymentSignatureHeader,
  encodePaymentRequiredHeader,
  encodePaymentResponseHeader,
} from '@x402/core/http';
import type { PaymentPayload, PaymentRequirements } from '@x402/core/types';
import { Hono } from 'hono';
import { Mppx } from 'mppx/server';
import type { Ledger } from '../ledger.ts';
import { stellarCharge } from './mpp.ts';
import { facilitatorFor, TESTNET } from './x402.ts';

export interface Price {
  /** The token's contract. */
  asset: string;
  /** In its smallest unit. */
  amount: string;
  payTo: string;
}

export interface Seller {
  /** Speaks both protocols. Add `/x402` or `/mpp` for one, or `/mpp-own-fee` where the buyer pays the fee. */
  url: string;
  price: Price;
  stop(): void;
}

const GOODS = 'the report';

function readPayment(header: string | null): PaymentPayload | null {
  try {
    return header ? decodePaymentSignatureHeader(header) : null;
  } catch {
    return null;
  }
}

/** Sells one page, on this machine only. */
export async function startSeller(
  ledger: Ledger,
  price: Price,
  { network = 'stellar:sandbox', port = 0 }: { network?: `${string}:${string}`; port?: number } = {},
): Promise<Seller> {
  const facilitator = facilitatorFor(ledger.url, ledger.passphrase, ledger.feePayer);
  const mppx = Mppx.create({
    methods: [stellarCharge(ledger)],
    realm: 'seller',
    secretKey: randomBytes(32).toString('hex'),
  });

  async function byX402(request: Request): Promise<Response> {
    const extra = { areFeesSponsored: true };
    const terms: PaymentRequirements = {
      scheme: 'exact',
      network,
      ...seller.price,
      maxTimeoutSeconds: 300,
      extra,
    };
    const payment = readPayment(request.headers.get('payment-signature'));
    const known = { ...terms, network: TESTNET } as const;
    const settled =
      payment?.accepted?.network === network
        ? await ledger.inTurn(() => facilitator.settle({ ...payment, accepted: known }, known))
        : undefined;
    if (settled?.success)
      return new Response(GOODS, {
        headers: { 'payment-response': encodePaymentResponseHeader({ ...settled, network }) },
      });
    const required = {
      x402Version: 2,
      error: settled?.errorReason,
      resource: { url: request.url },
      accepts: [terms],
    };
    return new Response(null, {
      status: 402,
      headers: { 'payment-required': encodePaymentRequiredHeader(required) },
    });
  }

  async function byMpp(request: Request, feePayer = true): Promise<Response> {
    const { asset: currency, amount, payTo: recipient } = seller.price;
    const charge = mppx.charge({ amount, currency, recipient, methodDetails: { network, feePayer } });
    const result = await charge(request);
    return result.status === 402 ? result.challenge : result.withReceipt(new Response(GOODS));
  }

  async function byEither(request: Request): Promise<Response> {
    const x402 = await byX402(request);
    const reply = x402.ok ? x402 : await byMpp(request);
    if (reply.status === 402)
      reply.headers.set('payment-required', x402.headers.get('payment-required') ?? '');
    return reply;
  }

  const app = new Hono()
    .get('/report', (c) => byEither(c.req.raw))
    .get('/report/x402', (c) => byX402(c.req.raw))
    .get('/report/mpp', (c) => byMpp(c.req.raw))
    .get('/report/mpp-own-fee', (c) => byMpp(c.req.raw, false));
  const server = serve({
    fetch: app.fetch,
    hostname: '127.0.0.1',
    port,
    overrideGlobalObjects: false,
  }) as Server;
  await once(server, 'listening');
  const seller: Seller = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/report`,
    price,
    stop: () => server.close().closeAllConnections(),
  };
  return seller;
}
