import { resolve } from 'node:path';
import * as z from 'zod';
import type { ModelSettings } from '../../model/settings.ts';
import type { PipelineConfig, WebhookSettings } from '../../pipeline/services.ts';
import { readAccessSettings } from '../settings/access.ts';
import { refuseNearMisses } from '../settings/near-miss.ts';
import { type NetworkSettings, readNetworkSettings } from '../settings/network.ts';
import { forOwners } from '../settings/pins.ts';
import { readPipelineConfig, readSweepSeconds } from '../settings/pipeline.ts';
import { type Environment, readSetting, SettingError, wholeNumber } from '../settings/read.ts';
import { readWebhookSettings } from '../settings/webhooks.ts';
import { isLoopback } from '../../core/loopback.ts';
import type { AccessSettings } from '../../identity/settings.ts';
import { readLocalModelSettings } from './planner.ts';
import { type LocalSignerSettings, readLocalSignerSettings } from './signer.ts';

export interface LocalSettings {
  host: string;
  port: number;
  dataDir: string;
  databaseUrl: string | undefined;
  sweepSeconds: number;
  sandboxCloseMs: number;
  access: AccessSettings;
  network: NetworkSettings;
  pipeline: PipelineConfig;
  signer: LocalSignerSettings;
  model: ModelSettings | null;
  webhooks: WebhookSettings;
}

const databaseUrlSchema = z.string().regex(/^postgres(?:ql)?:\/\//, 'must be a postgres:// URL');

export function readLocalSettings(env: Environment): LocalSettings {
  refuseNearMisses(env, 'server');
  const access = readAccessSettings(env);
  const network = readNetworkSettings(env);
  if (network.name === 'pubnet') {
    throw new SettingError(
      'STELLAR_NETWORK',
      '"purser dev" keeps keys in files, so it refuses pubnet. Deploy to AWS for real money.',
    );
  }
  const host = readSetting(env, 'HOST', z.string().default('127.0.0.1'));
  if (access.devOwnerId !== null && !isLoopback(host)) {
    throw new SettingError(
      'HOST',
      'development mode asks for no key, so it listens on loopback only. Set API_KEYS first.',
    );
  }
  return {
    host,
    port: readSetting(env, 'PORT', wholeNumber(0, 65_535).default(8787)),
    dataDir: resolve(readSetting(env, 'PURSER_DATA_DIR', z.string().default('.purser'))),
    databaseUrl: readSetting(env, 'DATABASE_URL', databaseUrlSchema.optional()),
    // Each sweep may read 30 accounts, and a public Horizon allows 60 requests a minute.
    sweepSeconds: readSweepSeconds(env, network.horizonUrl && network.name !== 'sandbox' ? 60 : 5),
    sandboxCloseMs: readSetting(env, 'SANDBOX_CLOSE_MS', wholeNumber(10, 30_000).default(1000)),
    access,
    network,
    model: readLocalModelSettings(env),
    webhooks: readWebhookSettings(env, access.devOwnerId !== null),
    pipeline: forOwners(readPipelineConfig(env, network), access),
    signer: readLocalSignerSettings(env),
  };
}
