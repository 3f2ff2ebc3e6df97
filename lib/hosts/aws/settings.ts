import * as z from 'zod';
import { amountSchema, toStroops } from '../../core/amount.ts';
import { readMaxResourceFee, readPins } from '../settings/pins.ts';
import { type Environment, readSetting, wholeNumber } from '../settings/read.ts';
import { readAmountCeilings } from '../settings/signer.ts';
import type { SignerCeilings } from '../../signer/signer.ts';
import { NETWORK_NAMES, PASSPHRASES } from '../../core/networks.ts';

/** For what the template always sets. */
export const required = (env: Environment, name: string): string =>
  readSetting(env, name, z.string('must be set'));

/** With no default: a function that is told no network must not guess one. */
export const readPassphrase = (env: Environment): string =>
  PASSPHRASES[readSetting(env, 'STELLAR_NETWORK', z.enum(NETWORK_NAMES))];

/** Locally a ceiling may be left out. Here none may. */
export function readCeilings(env: Environment): SignerCeilings {
  for (const name of ['SIGNER_MAX_AMOUNTS', 'SIGNER_DAILY_AMOUNTS', 'SIGNER_DAILY_FEES']) required(env, name);
  return {
    ...readAmountCeilings(env),
    networkPassphrase: readPassphrase(env),
    maxFee: toStroops(readSetting(env, 'SIGNER_MAX_FEE', amountSchema)),
    maxResourceFee: readMaxResourceFee(env),
    pins: readPins(env),
    maxTimeoutSeconds: readSetting(env, 'SIGNER_MAX_TIMEOUT_SECONDS', wholeNumber(1, 3600)),
  };
}
