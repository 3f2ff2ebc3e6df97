import { Keypair, StrKey } from '@stellar/stellar-sdk/base';
import type { Intent } from '../client/index.ts';
import { type AgentIntent, resolvedIntentSchema } from '../kinds/schema.ts';
import type { Environment } from '../hosts/settings/read.ts';
import { HardwareSigner, openUsbTransport } from '../signer/hardware.ts';
import { CommandError } from './exit.ts';
import type { Session } from './session.ts';

/** Never from an argument, which other users and the shell's history can read. */
export function keypairFrom(env: Environment, variable: string): Keypair {
  const value = env[variable]?.trim() ?? '';
  if (!StrKey.isValidEd25519SecretSeed(value))
    throw new CommandError(`Set ${variable} to a Stellar key that begins with S.`);
  return Keypair.fromSecret(value);
}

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
