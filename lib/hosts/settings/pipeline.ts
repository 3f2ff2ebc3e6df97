import * as z from 'zod';
import { amountSchema, toStroops } from '../../core/amount.ts';
import type { PipelineConfig } from '../../pipeline/services.ts';
import type { NetworkSettings } from './network.ts';
import { readMaxResourceFee, readPins } from './pins.ts';
import { type Environment, readSetting, seconds, SettingError, wholeNumber } from './read.ts';
import { readPinnedApprovers } from './signer.ts';

const HOUR = 3600;
const DAY = 86_400;

/** A fee is a uint32 of stroops. */
const maxFeeSchema = amountSchema
  .prefault('0.1')
  .transform(toStroops)
  .refine((stroops) => stroops >= 100n && stroops < 2n ** 32n, 'must be from 0.00001 to 429 XLM');

export const readSweepSeconds = (env: Environment, byDefault = 5): number =>
  readSetting(env, 'SWEEP_SECONDS', seconds(0.05, 3600).default(byDefault));

export function readPipelineConfig(env: Environment, network: NetworkSettings): PipelineConfig {
  const pins = readPins(env);
  if (pins.registry && network.horizonUrl && !network.rpcUrl)
    throw new SettingError('REGISTRY_CONTRACT_ID', 'needs STELLAR_RPC_URL: Horizon cannot call a contract');
  return {
    networkPassphrase: network.passphrase,
    txTimeoutSeconds: readSetting(env, 'TX_TIMEOUT_SECONDS', wholeNumber(1, 3600).default(60)),
    walletTimeoutSeconds: readSetting(env, 'WALLET_TIMEOUT_SECONDS', wholeNumber(1, 3600).default(300)),
    approvers: readPinnedApprovers(env),
    maxFee: readSetting(env, 'MAX_FEE', maxFeeSchema),
    maxResourceFee: readMaxResourceFee(env),
    pins,
    anchorSeconds: readSetting(env, 'ANCHOR_SECONDS', wholeNumber(1, 365 * DAY).default(DAY)),
    policyDelaySeconds: readSetting(
      env,
      'POLICY_DELAY_SECONDS',
      wholeNumber(0, 30 * DAY).default(network.name === 'pubnet' ? HOUR : 0),
    ),
    held: readSetting(env, 'HOLD', z.stringbool({ error: 'must be true or false' }).default(false)),
    // Three sweeps, so that what a dead process held is taken up within a few.
    claimSeconds: Math.min(Math.max(3 * readSweepSeconds(env), 1), 30),
    pollSeconds: readSetting(env, 'POLL_SECONDS', seconds(0.1, 600).default(20)),
    maxAttempts: readSetting(env, 'MAX_ATTEMPTS', wholeNumber(1, 1000).default(16)),
    channelAccounts: readSetting(env, 'CHANNEL_ACCOUNTS', wholeNumber(0, 2000).default(0)),
    hasFriendbot: network.name !== 'pubnet',
  };
}
