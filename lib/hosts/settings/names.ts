import { COMMAND_SETTINGS, SERVER_SETTINGS } from './catalogue.ts';

/** Every variable that Purser reads. A test holds this table to the code. */
export const SETTINGS = {
  /** What `purser dev` reads. On AWS the stack sets those that apply, from its props. */
  server: Object.values(SERVER_SETTINGS).flatMap((section) => Object.keys(section)),
  /** What only the other commands read. */
  command: Object.keys(COMMAND_SETTINGS),
  /** The stack's own wiring, which no person sets. */
  stack: [
    'PURSER_DEPLOYMENT',
    'DATABASE_HOST',
    'DATABASE_PORT',
    'DATABASE_NAME',
    'DATABASE_CA_FILE',
    'DATABASE_POOL_SIZE',
    'DATABASE_CONNECTION_LIMITS',
    'DATABASE_SECRET_ID',
    'DATABASE_URL_SECRET_ID',
    'DATABASE_LOGIN_SECRET_IDS',
    'ENCRYPTION_KEY_SECRET_ID',
    'OWNER_KEYS_SECRET_ID',
    'OPERATOR_KEY_SECRET_ID',
    'LEDGER_SECRET_ID',
    'MODEL_SECRET_ID',
    'OIDC_SECRET_ID',
    'WAITING_REQUESTS',
    'WORK_QUEUE_URL',
    'WORK_QUEUE_ARN',
    'SIGN_QUEUE_URL',
    'SIGNED_QUEUE_URL',
    'SIGNED_QUEUE_ARN',
    'PLAN_QUEUE_URL',
    'PLANNED_QUEUE_URL',
    'PLANNED_QUEUE_ARN',
    'NOTIFY_QUEUE_URL',
    'NOTIFIED_QUEUE_URL',
    'NOTIFIED_QUEUE_ARN',
    'SIGNER_MAX_FEE',
    'SIGNER_MAX_TIMEOUT_SECONDS',
    'SIGNER_MEMORY_TABLE',
    'SIGNER_ROLE_ARN',
  ],
  /** Named by others, so their neighbours are no near misses. */
  system: [
    'HOME',
    'XDG_CONFIG_HOME',
    'AWS_REGION',
    'AWS_ACCESS_KEY_ID',
    'AWS_SECRET_ACCESS_KEY',
    'AWS_SESSION_TOKEN',
    'AWS_ENDPOINT_URL',
    'AWS_ENDPOINT_URL_BEDROCK_RUNTIME',
    'AWS_LAMBDA_FUNCTION_NAME',
  ],
};

export const namesOf = (...groups: (keyof typeof SETTINGS)[]): string[] =>
  groups.flatMap((group) => SETTINGS[group]);

export const isSetting = (name: string): boolean =>
  Object.values(SETTINGS).some((names) => names.includes(name));
