import { formatAmount, parseAmount } from '../core/amount.ts';
import { describeError } from '../core/log.ts';
import { systemRuntime as runtime } from '../core/runtime.ts';
import { type NetworkSettings, readNetworkSettings } from '../hosts/settings/network.ts';
import { connectLedger } from '../stellar/connect.ts';
import { land } from '../stellar/land.ts';
import type { Ledger } from '../stellar/ledger.ts';
import { planChannels, TIMEOUT_SECONDS } from './channels.ts';
import { CommandError, EXIT } from './exit.ts';
import type { YesOption } from './options.ts';
import { keypairFrom } from './secret-key.ts';
import type { Session } from './session.ts';
import { fields, indent } from './text.ts';

const GRACE_SECONDS = 30;

export interface AddOptions extends YesOption {
  xlm: string;
}

async function connect(session: Session, settings: NetworkSettings): Promise<Ledger> {
  const { horizonUrl, rpcUrl, headers, passphrase } = settings;
  if (!horizonUrl && !rpcUrl)
    throw new CommandError('Set HORIZON_URL or STELLAR_RPC_URL, and STELLAR_NETWORK.');
  const ledger = connectLedger({ horizonUrl, rpcUrl, headers });
  const [ours, theirs] = await Promise.all([session.client.me(), ledger.network()]);
  if (ours.network !== passphrase || theirs.passphrase !== passphrase) {
    throw new CommandError(
      `The networks differ. STELLAR_NETWORK is ${settings.name}, Purser is on "${ours.network}", and the ledger’s server on "${theirs.passphrase}".`,
    );
  }
  return ledger;
}

export async function addLanes(session: Session, count: number, { xlm, yes }: AddOptions): Promise<void> {
  const { client, host } = session;
  const stroopsEach = parseAmount(xlm);
  if (stroopsEach === null) throw new CommandError('--xlm must be an amount, such as 10.', EXIT.usage);
  const funder = keypairFrom(host.env, 'PURSER_FUNDER_SECRET_KEY');
  const settings = readNetworkSettings(host.env);
  const ledger = await connect(session, settings);
  const channelKey = await client.lanes.key();
  if (channelKey === null)
    throw new CommandError('The signer has not made the channel key yet. Try again shortly.');

  const recovery = (await client.operator.status()).recovery.address;
  const expected = host.env.RECOVERY_ADDRESS?.trim();
  if (expected && expected !== (recovery ?? 'none'))
    throw new CommandError(`RECOVERY_ADDRESS is not what Purser has pinned, which is ${recovery ?? 'none'}.`);

  const plan = await planChannels({
    ledger,
    networkPassphrase: settings.passphrase,
    funder,
    channelKey,
    recovery,
    count,
    stroopsEach,
  });
  const { addresses } = plan;
  session.tell([
    ...fields({
      Network: settings.name,
      Funder: funder.publicKey(),
      'Channel key': channelKey,
      'Recovery key': recovery ?? 'none',
      Cost: `${formatAmount(stroopsEach * BigInt(count))} XLM, and a fee of at most ${formatAmount(plan.maxFee)}`,
    }),
    'New channels:',
    ...indent(addresses),
    'If this is interrupted once they exist, give them to "purser lanes register".',
  ]);
  await session.confirm('Create them?', yes);

  const transaction = plan.sign();
  const txHash = Buffer.from(transaction.hash()).toString('hex');
  const register = `purser lanes register ${addresses.join(' ')}`;
  session.tell(`Sending transaction ${txHash}`);
  const seconds = TIMEOUT_SECONDS + GRACE_SECONDS;
  const landing = await land(ledger, transaction, { runtime, pollMs: settings.pollMs, seconds });
  if ('code' in landing)
    throw new CommandError(`The ledger refused the transaction (${landing.code}). No channel was made.`);
  if (landing.outcome === 'unknown')
    throw new CommandError(
      `The ledger has not shown the transaction. If it did land, run: ${register}`,
      EXIT.unknownOutcome,
    );
  try {
    for (const address of addresses) await client.lanes.add(address);
  } catch (error) {
    throw new CommandError(
      `The channels exist, but not all are registered (${describeError(error)}). Run: ${register}`,
    );
  }
  session.show({ addresses, txHash }, [`Created and registered ${count}.`]);
}
