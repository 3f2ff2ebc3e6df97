import { Refusal } from '../core/refusal.ts';
import type { Soroban } from '../stellar/soroban/soroban.ts';
import type { Services } from './services.ts';

export function sorobanFor({ soroban }: Services): Soroban {
  if (soroban) return soroban;
  throw new Refusal(
    503,
    'not_configured',
    'Contracts need Stellar RPC. The operator can set STELLAR_RPC_URL.',
  );
}
