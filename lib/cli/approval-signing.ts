import type { Approval, ApprovalSignature, Intent } from '../client/index.ts';
import { approvalMessage, validUntil } from '../kinds/approval.ts';
import { batchApprovalMessage, batchHash, batchTree } from '../kinds/batch.ts';
import { intentHash, payerOf } from '../kinds/bound.ts';
import { CommandError } from './exit.ts';
import { keypairFrom } from './secret-key.ts';
import type { Session } from './session.ts';
import { contentOf, withDevice } from './signing.ts';

export interface SigningOptions {
  sign?: boolean;
  ledger?: boolean;
  account: number;
}

/** A signature is there to bind a server that has been taken over, so the message is rebuilt from what was shown. */
function checkedMessage(approval: Approval, shown: Intent, network: string): string {
  // An approver cannot read the agent. A false address would change the hash, which was shown.
  const agentAddress = approval.agentAddress ?? '';
  const bound = {
    network,
    agentId: shown.agentId,
    agentAddress,
    intentId: shown.id,
    intent: contentOf(shown),
  };
  const message = approvalMessage(bound, validUntil(new Date(approval.expiresAt)));
  if (message !== approval.message || !message.endsWith(shown.intentHash))
    throw new CommandError(
      'The message to sign does not match the intent that was shown. Nothing was signed.',
    );
  return message;
}

/** As for one payment, the message is rebuilt: from every row, and it must give the totals that were shown. */
async function checkedBatchMessage(
  { client }: Session,
  approval: Approval,
  network: string,
): Promise<string> {
  const { agentId, batch, batchId = '' } = approval;
  const agentAddress = approval.agentAddress ?? '';
  const rows = [];
  for await (const row of client.batches.intents(batchId)) {
    const bound = { network, agentId, agentAddress, intentId: row.id, intent: contentOf(row) };
    rows.push({ ...bound, intentHash: intentHash(bound) });
  }
  const { head } = batchTree({ network, batchId, payer: rows[0] ? payerOf(rows[0]) : '' }, rows);
  const message = batchApprovalMessage(head, validUntil(new Date(approval.expiresAt)));
  const asShown =
    head.count === batch?.count && head.totals.every(({ asset, amount }) => batch.totals[asset] === amount);
  if (!asShown || message !== approval.message || batchHash(head) !== approval.intentHash)
    throw new CommandError(
      'The message to sign does not match the batch that was shown. Nothing was signed.',
    );
  return message;
}

export async function signApproval(
  session: Session,
  approval: Approval,
  /** Null for a batch. */
  shown: Intent | null,
  options: SigningOptions,
): Promise<ApprovalSignature> {
  const { network } = await session.client.me();
  const message = shown
    ? checkedMessage(approval, shown, network)
    : await checkedBatchMessage(session, approval, network);
  if (options.ledger) {
    return withDevice(session, network, options.account, async (device) => {
      session.tell('Read the message on the device, and sign it there.');
      return {
        type: 'stellar',
        publicKey: device.getAccountId(),
        signature: await device.signMessage(message),
      };
    });
  }
  const keypair = keypairFrom(session.host.env, 'PURSER_APPROVER_SECRET_KEY');
  return {
    type: 'stellar',
    publicKey: keypair.publicKey(),
    signature: Buffer.from(keypair.signMessage(message)).toString('base64'),
  };
}
