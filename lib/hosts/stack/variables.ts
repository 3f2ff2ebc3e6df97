import { readModelSettings } from '../../model/settings.ts';
import { TESTNET_HORIZON } from '../settings/network.ts';
import { readMaxResourceFee, readPins } from '../settings/pins.ts';
import { readSignInSettings } from '../settings/sign-in.ts';
import { readPinnedApprovers } from '../settings/signer.ts';
import type { Deployment } from './props.ts';

// Settings that reach the functions as they are. Each key is its variable's name in camel case.

type Variables = Record<string, string | undefined>;

export const amountsText = (amounts: ReadonlyMap<string, string>): string =>
  [...amounts].map((entry) => entry.join('=')).join(',');

export const ledgerVariables = ({ network, horizonUrl, rpcUrl, ledgerSecret }: Deployment): Variables => ({
  STELLAR_NETWORK: network,
  // Only testnet may name no server.
  HORIZON_URL: horizonUrl ?? (rpcUrl || ledgerSecret ? undefined : TESTNET_HORIZON),
  STELLAR_RPC_URL: rpcUrl,
});

export const approverVariables = (deployment: Deployment): Variables => ({
  APPROVER_KEYS: deployment.approverKeys,
  APPROVER_QUORUM: deployment.approverQuorum?.toString(),
  SIGNED_APPROVAL_FROM: deployment.signedApprovalFrom && amountsText(deployment.signedApprovalFrom),
});

/** The signer holds the pipeline to these, so both must be told the same. */
export const pinVariables = (deployment: Deployment): Variables => ({
  TREASURY_ADDRESS: deployment.treasuryAddress,
  ACCOUNT_OWNERS: deployment.accountOwners,
  RECOVERY_ADDRESS: deployment.recoveryAddress,
  REGISTRY_CONTRACT_ID: deployment.registryContractId,
  MAX_RESOURCE_FEE: deployment.maxResourceFee,
});

export const pipelineVariables = (deployment: Deployment): Variables => ({
  ANCHOR_SECONDS: deployment.anchorSeconds?.toString(),
  POLICY_DELAY_SECONDS: deployment.policyDelaySeconds?.toString(),
  ...holdVariables(deployment),
});

export const holdVariables = ({ hold }: Deployment): Variables => ({ HOLD: hold ? 'true' : undefined });

export const signInVariables = (deployment: Deployment): Variables => ({
  SESSION_SECONDS: deployment.sessionSeconds?.toString(),
  WALLET_OWNERS: deployment.walletOwners,
  OIDC_ISSUER: deployment.oidcIssuer,
  OIDC_CLIENT_ID: deployment.oidcClientId,
  OIDC_AUDIENCE: deployment.oidcAudience,
  OIDC_ALGORITHM: deployment.oidcAlgorithm,
  OIDC_OWNERS: deployment.oidcOwners,
});

/** Bedrock compiles a schema that it has not seen for a day, which can take minutes. */
export const modelTimeoutOf = ({ modelTimeoutSeconds, bedrockModelId }: Deployment): number =>
  modelTimeoutSeconds ?? (bedrockModelId ? 300 : 60);

export const modelVariables = (deployment: Deployment): Variables => ({
  BEDROCK_MODEL_ID: deployment.bedrockModelId,
  OPENAI_BASE_URL: deployment.openaiBaseUrl,
  OPENAI_MODEL: deployment.openaiModel,
  MODEL_TIMEOUT_SECONDS: modelTimeoutOf(deployment).toString(),
  PROMPT_TEMPLATE: deployment.promptTemplate,
});

export const camelCase = (name: string): string =>
  name.toLowerCase().replaceAll(/_(.)/g, (_, letter: string) => letter.toUpperCase());

/** What the functions' own readers would refuse at their start, said now and in the words of `cdk.json`. */
export function variableFaults(deployment: Deployment): string[] {
  const env = {
    ...approverVariables(deployment),
    ...pinVariables(deployment),
    ...signInVariables(deployment),
    ...modelVariables(deployment),
    STELLAR_NETWORK: deployment.network,
    // These two are known only once the stack is deployed.
    PUBLIC_URL: 'https://purser.invalid',
    AWS_REGION: 'us-east-1',
  };
  const readers = [readPinnedApprovers, readPins, readMaxResourceFee, readSignInSettings, readModelSettings];
  return readers.flatMap((read) => {
    try {
      read(env);
      return [];
    } catch (error) {
      return (error as Error).message.replaceAll(/\b[A-Z]+(?:_[A-Z]+)+\b/g, camelCase);
    }
  });
}
