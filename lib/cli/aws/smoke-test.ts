import { Keypair } from '@stellar/stellar-sdk/base';
import { ApiError, createClient, WaitTimeoutError } from '../../client/index.ts';
import { toStroops } from '../../core/amount.ts';
import { PASSPHRASES } from '../../core/networks.ts';
import { systemRuntime } from '../../core/runtime.ts';
import { readNetworkSettings, TESTNET_HORIZON } from '../../hosts/settings/network.ts';
import { fundByFriendbot } from '../../stellar/friendbot.ts';
import { CommandError, EXIT } from '../exit.ts';
import type { WaitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { type LedgerOptions, type Network, openNetwork } from './funds.ts';

export type SmokeOptions = LedgerOptions & WaitOption;

const AMOUNT = '1';

const NO_KEY = [
  'The signer made no key. If its log is empty, Lambda is not invoking it: see that its trigger is enabled',
  '(the ResumeSigning output), and else deploy with denyDirectInvocation set to false. If not, the log says why.',
].join(' ');

interface Payee {
  address: string;
  network: Network;
}

/** An account that only the ledger tells of, so that Purser is not the judge of its own payment. */
async function newPayee(
  { host }: Session,
  passphrase: string,
  { horizon, rpc }: SmokeOptions,
): Promise<Payee> {
  if (!horizon && !rpc && passphrase !== PASSPHRASES.testnet)
    throw new CommandError('Give --horizon URL, or --rpc URL.', EXIT.usage);
  const urls = { horizonUrl: horizon ?? (rpc ? undefined : TESTNET_HORIZON), rpcUrl: rpc };
  const network = await openNetwork(urls);
  if (PASSPHRASES[network.name] !== passphrase)
    throw new CommandError(`The ledger server is on ${network.name}, and Purser is not.`);
  const { friendbotUrl = '' } = readNetworkSettings({
    STELLAR_NETWORK: network.name,
    HORIZON_URL: urls.horizonUrl,
    STELLAR_RPC_URL: rpc,
    FRIENDBOT_URL: host.env.FRIENDBOT_URL,
  });
  const address = Keypair.random().publicKey();
  await fundByFriendbot({ url: friendbotUrl }, address);
  return { address, network };
}

export async function smokeTest(session: Session, options: SmokeOptions): Promise<void> {
  const { client } = session;
  const patience = { timeoutMs: options.wait * 1000 };
  const passed: string[] = [];
  function pass(what: string): void {
    passed.push(what);
    session.tell(`ok  ${what}`);
  }
  async function until<Value>(
    failure: string,
    read: () => Promise<Value | false | undefined>,
  ): Promise<Value> {
    const deadline = Date.now() + patience.timeoutMs;
    for (let pause = 100; ; pause = Math.min(pause * 2, 2000)) {
      const value = await read();
      if (value) return value;
      if (Date.now() >= deadline) throw new CommandError(failure);
      await systemRuntime.sleep(pause);
    }
  }

  async function pay(id: string, apiKey: string | undefined, { address, network }: Payee): Promise<void> {
    const account = async (): Promise<{ balance: bigint } | undefined> =>
      (await network.ledger.accounts([address], [])).accounts.get(address);
    const opening = (await until('Friendbot did not fund the payee.', account)).balance;
    await until(
      'The agent’s account was not funded. The pipeline’s log says why.',
      async () => (await client.agents.get(id)).status === 'active',
    );
    const paid = await createClient({ ...session.credentials, apiKey })
      .intents.pay(id, { destination: address, asset: 'XLM', amount: AMOUNT }, patience)
      .catch((error: unknown) => (error instanceof WaitTimeoutError ? error.intent : Promise.reject(error)));
    if (paid.status !== 'confirmed')
      throw new CommandError(
        `The payment ${paid.id} is ${paid.status}. ${(paid.error ?? paid.waitingFor)?.message} See "purser doctor".`,
      );
    await until(
      'Purser confirmed the payment, and the ledger does not show it.',
      async () => (await account())?.balance === opening + toStroops(AMOUNT),
    );
    pass(`the ledger shows a first payment: ${paid.txHash}`);
  }

  const { network: passphrase } = await client.me();
  pass('the API answers, and takes the key');
  const payee = passphrase === PASSPHRASES.pubnet ? undefined : await newPayee(session, passphrase, options);
  const policy = { allowedDestinations: payee ? [payee.address] : [] };
  const { id, apiKey } = await client.agents.create({ name: 'smoke test', policy });
  try {
    await until(NO_KEY, async () => (await client.agents.get(id)).stellarAddress ?? false);
    pass('the queue invokes the signer, which has made a key');
    if (payee) await pay(id, apiKey, payee);
  } finally {
    await client.agents.update(id, { status: 'deactivated' });
  }

  const closing =
    payee &&
    (await client.intents
      .close(id, patience)
      .catch((error: unknown) => (error instanceof ApiError ? undefined : Promise.reject(error))));
  session.show({ passed, agentId: id }, [
    payee ? 'The deployment works.' : 'The signer works. No payment is made on the public network.',
    payee && closing?.status !== 'confirmed'
      ? `The test’s agent ${id} is deactivated, and keeps its test funds until "purser close", which needs a treasury.`
      : `The test’s agent ${id} is closed. "purser retire-keys" ends its key’s bill.`,
  ]);
}
