import { setTimeout as sleep } from 'node:timers/promises';
import type { UnsignedEnvelope } from '../client/index.ts';
import { parseAmount } from '../core/amount.ts';
import { checkEnvelope } from '../signer/check.ts';
import { SignerRefusal } from '../signer/signer.ts';
import { CommandError, EXIT } from './exit.ts';
import { describeIntent, evenIfLate, showOutcome } from './intent-text.ts';
import type { WaitOption } from './options.ts';
import type { Session } from './session.ts';
import { contentOf, withDevice } from './signing.ts';

export interface SignOptions extends WaitOption {
  account: number;
  maxFee: string;
}

const MAX_TIMEOUT_SECONDS = 3600;
const RETRY_MS = 1000;

async function awaitEnvelope(session: Session, id: string, seconds: number): Promise<UnsignedEnvelope> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const envelope = await session.client.intents.envelope(id);
    if (envelope) return envelope;
    if (Date.now() >= deadline)
      throw new CommandError('The account is busy with another payment. Try again shortly.', EXIT.waiting);
    await sleep(RETRY_MS);
  }
}

/** The device has answered a moment ago, so it is most likely the call that it will not take. */
function explainCallFailure(error: unknown): never {
  if (error instanceof SignerRefusal) throw error;
  throw new CommandError(
    'The device did not sign this contract call. Its Stellar app may be too old or too small for it, or need a setting that allows contracts. Purser never gives a device a bare hash.',
  );
}

export async function showDeviceAddress(session: Session, { account }: SignOptions): Promise<void> {
  const { network } = await session.client.me();
  const address = await withDevice(session, network, account, async (device) => device.getAccountId());
  session.show({ address }, [address]);
}

export async function signIntent(session: Session, id: string, options: SignOptions): Promise<void> {
  const { client } = session;
  const maxFee = parseAmount(options.maxFee);
  if (maxFee === null) throw new CommandError('--max-fee must be an amount of XLM, such as 0.5.', EXIT.usage);
  const [{ network }, record] = await Promise.all([client.me(), client.intents.get(id)]);
  const { agentId, intentHash } = record;
  const { stellarAddress } = await client.agents.get(agentId);
  session.tell(describeIntent(record));

  // The device first: an envelope holds the account's lane from the moment it is built.
  const signed = await withDevice(session, network, options.account, async (device) => {
    const agentAddress = device.getAccountId();
    if (agentAddress !== stellarAddress)
      throw new CommandError(
        `The device’s account ${options.account} is ${agentAddress}, and the agent’s is ${stellarAddress}. Try another --account.`,
      );
    const { envelopeXdr, txHash, expiresAt } = await awaitEnvelope(session, id, options.wait);
    const bound = { network, agentId, agentAddress, intentId: id, intent: contentOf(record), intentHash };
    const ceilings = {
      networkPassphrase: network,
      maxAmounts: null,
      dailyAmounts: null,
      dailyFees: null,
      dailyReserves: 0n,
      maxFee,
      // `--max-fee` bounds the whole fee, a contract's resources too.
      maxResourceFee: 0n,
      // The person sees the destination on the device.
      pins: { treasury: record.intent.destination ?? null, recovery: null, registry: null },
      maxTimeoutSeconds: MAX_TIMEOUT_SECONDS,
    };
    const transaction = checkEnvelope({ ...bound, envelopeXdr, txHash }, ceilings, Date.now());
    session.tell(['', `Compare it with the device’s screen, and sign there before ${expiresAt}.`]);
    const signing = device.sign(transaction);
    return transaction.operations[0]?.type === 'invokeHostFunction'
      ? signing.catch(explainCallFailure)
      : signing;
  });
  await client.intents.addSignature(id, signed.toXdr());
  showOutcome(session, await client.intents.wait(id, { timeoutMs: options.wait * 1000 }).catch(evenIfLate));
}
