import { join } from 'node:path';
import { StrKey } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import type { PipelineConfig } from '../../pipeline/services.ts';
import type { MessageHandler } from '../../queue/queue.ts';
import { type Environment, readSetting } from '../settings/read.ts';
import { readAmountCeilings } from '../settings/signer.ts';
import { createSignerHandler, type SignerServices } from '../../signer/handler.ts';
import { createLocalKeyring } from '../../signer/local-keyring.ts';
import { createLocalMemory } from '../../signer/local-memory.ts';

/** How far the pipeline's clock may run ahead of the signer's. */
const CLOCK_SLACK_SECONDS = 60;

export interface LocalSignerSettings {
  testnetSecretKey: string | undefined;
  amountCeilings: ReturnType<typeof readAmountCeilings>;
}

const secretKeySchema = z
  .string()
  .refine((key) => StrKey.isValidEd25519SecretSeed(key), 'must be an S… secret key');

export function readLocalSignerSettings(env: Environment): LocalSignerSettings {
  return {
    testnetSecretKey: readSetting(env, 'STELLAR_TESTNET_SECRET_KEY', secretKeySchema.optional()),
    amountCeilings: readAmountCeilings(env),
  };
}

export function createLocalSigner(
  { dataDir, pipeline, signer }: { dataDir: string; pipeline: PipelineConfig; signer: LocalSignerSettings },
  parts: Pick<SignerServices, 'signed' | 'log' | 'metrics' | 'runtime'>,
): MessageHandler {
  const { networkPassphrase, maxFee, maxResourceFee, pins, txTimeoutSeconds, approvers } = pipeline;
  const { testnetSecretKey, amountCeilings } = signer;
  return createSignerHandler({
    ...parts,
    keyring: createLocalKeyring({ directory: join(dataDir, 'keys'), networkPassphrase, testnetSecretKey }),
    ceilings: {
      ...amountCeilings,
      networkPassphrase,
      maxFee,
      maxResourceFee,
      pins,
      maxTimeoutSeconds: txTimeoutSeconds + CLOCK_SLACK_SECONDS,
    },
    approvers,
    memory: createLocalMemory(join(dataDir, 'signer-memory.jsonl')),
  });
}
