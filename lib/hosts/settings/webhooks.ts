import type { WebhookSettings } from '../../pipeline/services.ts';
import { type Environment, httpUrl, readSetting } from './read.ts';

export function readWebhookSettings(env: Environment, development: boolean): WebhookSettings {
  const publicUrl = readSetting(env, 'PUBLIC_URL', httpUrl.optional());
  return { publicUrl: publicUrl && new URL(publicUrl).origin, allowPrivateTargets: development };
}
