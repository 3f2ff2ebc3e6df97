import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Asset, Contract, Keypair, Operation } from '@stellar/stellar-sdk/base';
import { readCredentials } from '../../lib/cli/credentials.ts';
import { createClient, type PurserClient } from '../../lib/client/index.ts';
import { PRACTICE_ISSUER } from '../../lib/core/asset.ts';
import { PASSPHRASES } from '../../lib/core/networks.ts';
import { practiceKey } from '../../lib/hosts/dev/practice.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { Ledger } from './ledger.ts';
import { startSeller } from './seller.ts';

// `npm run seller [-- SANDBOX_URL]`, beside `npm start`: opens a shop on the sandbox, and has an agent buy from it.

const USDC = new Asset('USDC', PRACTICE_ISSUER);
const TOKEN = USDC.contractId(PASSPHRASES.sandbox);
const QUARTER = '2500000';
const AGENT = 'shopper-402';
const SET_UP_SECONDS = 60;

function findSandbox(): string {
  const portFile = join(readLocalSettings(process.env).dataDir, 'sandbox.port');
  if (!existsSync(portFile)) throw new Error('Run "npm start" first, or give the sandbox’s URL.');
  return `http://127.0.0.1:${readFileSync(portFile, 'utf8')}`;
}

/** Both protocols pay through the asset's contract, which anyone may deploy. */
async function openShop(ledger: Ledger, shop: Keypair): Promise<void> {
  await Promise.all(
    [shop, ledger.feePayer].map((key) => fetch(`${ledger.url}/friendbot?addr=${key.publicKey()}`)),
  );
  const trust = await ledger.build(Operation.changeTrust({ asset: USDC }), shop);
  trust.sign(shop);
  const steps = [trust];
  if ((await ledger.rpc.getLedgerEntries(new Contract(TOKEN).getFootprint())).entries.length === 0) {
    const draft = await ledger.build(Operation.createStellarAssetContract({ asset: USDC }));
    const deploy = await ledger.rpc.prepareTransaction(draft);
    deploy.sign(ledger.feePayer);
    steps.push(deploy);
  }
  if ((await Promise.all(steps.map((step) => ledger.submit(step)))).includes(null))
    throw new Error('The sandbox did not let the shop open.');
}

/** An agent that may buy from the shop alone, with some practice USDC. */
async function hireShopper({ agents }: PurserClient, address: string): Promise<string> {
  const [known] = await agents.named(AGENT);
  const limits = { USDC: { maxTxAmount: '1', dailySpendingLimit: '20', approvalThreshold: '1' } };
  const allowedDestinations = [{ address, name: 'report-shop' }];
  const { id } =
    known ??
    (await agents.create({
      name: AGENT,
      policy: { allowedTypes: ['x402', 'mpp'], limits, allowedDestinations },
    }));
  for (let waited = 0; waited < SET_UP_SECONDS; waited++) {
    const isActive = (await agents.get(id)).status === 'active';
    if (isActive && (await agents.faucet({ agentIds: [id], amount: '5' })).agentIds.length > 0) return id;
    await sleep(1000);
  }
  throw new Error(`The agent "${AGENT}" did not become active.`);
}

async function main(): Promise<void> {
  const purser = createClient(readCredentials(process.env));
  const ledger = new Ledger(process.argv[2] ?? findSandbox(), PASSPHRASES.sandbox, Keypair.random());
  const networks = [(await purser.me()).network, (await ledger.rpc.getNetwork()).passphrase];
  if (networks.some((network) => network !== PASSPHRASES.sandbox))
    throw new Error('This seller is only for the sandbox.');

  const shop = practiceKey('seller');
  await openShop(ledger, shop);
  const { url } = await startSeller(ledger, { asset: TOKEN, amount: QUARTER, payTo: shop.publicKey() });
  console.log(`A report costs 0.25 USDC at ${url}\n`);

  const agentId = await hireShopper(purser, shop.publicKey());
  const buy = purser.payingFetch(agentId, { maxAmount: '0.25' });
  for (const protocol of ['x402', 'mpp']) {
    const response = await buy(`${url}/${protocol}`);
    const text = await response.text();
    if (!response.ok) throw new Error(`The seller answered ${response.status}. ${text}`);
    console.log(
      `The agent "${AGENT}" bought "${text}" by ${protocol}: purser intents wait ${response.payment?.id}`,
    );
  }
  console.log(
    `\nSee its 402 with: curl -i ${url}\nBuy it with: purser buy ${url} --agent ${AGENT} --max 0.25\nThe shop stays open until you press Ctrl-C.`,
  );
}

await main().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
