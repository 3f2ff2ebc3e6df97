import type { Intent } from '../client/index.ts';
import { type AgentIntent, resolvedIntentSchema } from '../kinds/schema.ts';
import { HardwareSigner, openUsbTransport } from '../signer/hardware.ts';
import type { Session } from './session.ts';

export async function withDevice<Result>(
  { host }: Session,
  network: string,
  account: number,
  use: (signer: HardwareSigner) => Promise<Result>,
): Promise<Result> {
  const transport = await (host.openDevice ?? openUsbTransport)();
  try {
    return await use(await HardwareSigner.open(transport, network, account));
  } finally {
    await transport.close();
  }
}

export const contentOf = ({ intent }: Intent): AgentIntent => resolvedIntentSchema.parse(intent);
