import { Contract, Operation } from '@stellar/stellar-sdk/base';
import { fail, fund, hire, ledger, openPayee, USDC } from '../setup.ts';
import { buy } from './buyer.ts';
import { startSeller } from './seller.ts';

const TOKEN = USDC.contractId(ledger.passphrase);
const QUARTER = '2500000';
const AGENT = 'shopper-402';

/** Both protocols pay through the asset's contract, which anyone may deploy. */
async function deployToken(): Promise<void> {
  await fund(ledger.feePayer);
  if ((await ledger.rpc.getLedgerEntries(new Contract(TOKEN).getFootprint())).entries.length > 0) return;
  const draft = await ledger.build(Operation.createStellarAssetContract({ asset: USDC }));
  const deploy = await ledger.rpc.prepareTransaction(draft);
  deploy.sign(ledger.feePayer);
  if (!(await ledger.submit(deploy))) throw new Error('The sandbox did not deploy USDC’s contract.');
}

async function main(): Promise<void> {
  const [shop] = await Promise.all([openPayee('report-shop'), deployToken()]);
  const { url } = await startSeller(ledger, { asset: TOKEN, amount: QUARTER, payTo: shop.address });
  console.log(`A report costs 0.25 USDC at ${url}\n`);

  const wallet = await hire(AGENT, {
    allowedTypes: ['x402', 'mpp'],
    limits: { USDC: { maxTxAmount: '1', dailySpendingLimit: '20', approvalThreshold: '1' } },
    allowedDestinations: [shop],
  });
  await buy(`${url}/x402`, wallet);
  await buy(`${url}/mpp`, wallet);

  console.log(`
See its 402 with: curl -i ${url}
Buy it with: purser buy ${url} --agent ${AGENT} --max 0.25
The shop stays open until you press Ctrl-C.`);
}

await main().catch(fail);
