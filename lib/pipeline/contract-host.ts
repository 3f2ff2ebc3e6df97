import type { Failure } from '../core/status.ts';
import { Refusal } from '../core/refusal.ts';
import { PASSPHRASES } from '../core/networks.ts';
import type { Services } from './services.ts';

/** Why the sandbox cannot run contracts. No other network is asked. */
export async function readContractsError({ soroban, config }: Services): Promise<Failure | null> {
  const message = config.networkPassphrase === PASSPHRASES.sandbox && (await soroban?.missingHost());
  return message ? { code: 'not_configured', message } : null;
}

export async function refuseWithoutHost(services: Services): Promise<void> {
  const error = await readContractsError(services);
  if (error) throw new Refusal(503, error.code, error.message);
}
