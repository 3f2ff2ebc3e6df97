// What a person can set. docs/settings.md is generated from this, and from lib/hosts/stack/catalogue.ts.

export interface Setting {
  /** In Markdown, with links from docs/. */
  means: string;
  /** As it would be typed. A test checks that setting it changes nothing. */
  byDefault?: string;
  /** Its key in cdk.json, where that is not its name in camel case. */
  key?: string;
}

type Section = Record<string, Setting>;

export const SERVER_SETTINGS: Record<string, Section> = {
  'The server': {
    PORT: { means: 'The port to listen on.', byDefault: '8787' },
    HOST: { means: 'The address to listen on.', byDefault: '127.0.0.1' },
    PURSER_DATA_DIR: { means: 'The built-in database, keys and sandbox.', byDefault: '.purser' },
    DATABASE_URL: {
      means:
        'Postgres 15 or later, in place of PGlite. Several processes may then share it and one data folder.',
    },
    PUBLIC_URL: {
      means:
        'The https address that people open, for links and any sign-in but a key. On AWS it is `domainName`, or the API’s own.',
    },
    RATE_LIMIT_PER_MINUTE: { means: 'For each credential. `0` turns it off.', byDefault: '6000' },
    HOLD: {
      means: '[Holds](operations.md#the-hold) payments, whatever the database says.',
      byDefault: 'false',
    },
    POLICY_DELAY_SECONDS: {
      means:
        '[The policy delay](policy.md#the-policy-delay), up to 30 days. On pubnet the default is an hour.',
      byDefault: '0',
    },
    MAX_ATTEMPTS: { means: 'Tries before an intent is a dead letter.', byDefault: '16' },
    SWEEP_SECONDS: {
      means:
        'Time between sweeps: 60 with a public network’s Horizon. A worker that is silent for three, or 30 s, is taken for dead.',
      byDefault: '5',
    },
    POLL_SECONDS: { means: 'How long one worker follows the ledger before it hands over.', byDefault: '20' },
  },
  'Sign-in': {
    API_KEYS: {
      means:
        'Owners’ keys of 24 characters or more, as `key:ownerId[:subject],…`. The subject defaults to a hash of the key.',
    },
    OPERATOR_KEY: { means: 'The operator’s keys, separated by commas.' },
    DEV_OWNER_ID: { means: 'The owner in development mode.', byDefault: 'operator' },
    SESSION_SECONDS: { means: 'How long a session lasts, used or not.', byDefault: '43200' },
    WALLET_OWNERS: { means: 'Owners who sign in with a wallet, as `G…=ownerId[:subject],…`.' },
    OIDC_ISSUER: { means: 'Exactly as the provider writes it in `iss`.' },
    OIDC_CLIENT_ID: { means: 'For browsers. Register `PUBLIC_URL/sign-in/oidc/callback` as its redirect.' },
    OIDC_CLIENT_SECRET: { means: 'Leave it out for a public client.' },
    OIDC_AUDIENCE: { means: 'Lets the API take JWTs with this `aud`, which must not be the client id.' },
    OIDC_ALGORITHM: { means: 'Or `PS256`, `ES256`, `EdDSA`.', byDefault: 'RS256' },
    OIDC_OWNERS: { means: 'Owners who sign in there, as `sub=ownerId[:subject],…`.' },
  },
  'The network': {
    STELLAR_NETWORK: {
      means: 'Or `testnet`, or on AWS `pubnet`. A database serves one network for good.',
      byDefault: 'sandbox',
      key: 'network',
    },
    HORIZON_URL: {
      means: 'Off the sandbox, name this or RPC. On AWS, testnet defaults to SDF’s Horizon.',
    },
    STELLAR_RPC_URL: {
      means: 'Enough by itself, and needed for contracts. With both, Horizon serves payments.',
      key: 'rpcUrl',
    },
    STELLAR_AUTH_HEADER: { means: 'A provider’s token, as `Name: value`. It is never logged.' },
    WITNESS_HORIZON_URL: { means: '[A second server](security.md#a-lying-server).' },
    WITNESS_RPC_URL: { means: 'The same, by RPC.' },
    FRIENDBOT_URL: { means: 'Replaces the network’s own.' },
    LEDGER_POLL_MS: {
      means:
        'How often to ask for an awaited ledger. Off the sandbox the default is 1000, or 5000 with Horizon.',
      byDefault: '200',
    },
    SANDBOX_CLOSE_MS: { means: 'Time between the sandbox’s ledgers.', byDefault: '1000' },
    PURSER_HOST_BINARY: { means: 'The sandbox’s Soroban host, if it is not in `contracts/target`.' },
    CHANNEL_ACCOUNTS: { means: '[Channels](operations.md#channels) to make by friendbot.', byDefault: '0' },
    TX_TIMEOUT_SECONDS: { means: 'How long an envelope lives.', byDefault: '60' },
    WALLET_TIMEOUT_SECONDS: { means: 'The same, when a person signs.', byDefault: '300' },
    REGISTRY_CONTRACT_ID: { means: '[The registry’s](contracts.md#the-registry) address.' },
    ANCHOR_SECONDS: { means: 'Time between anchors.', byDefault: '86400' },
  },
  'The signer': {
    SIGNER_MAX_AMOUNTS: {
      means:
        '[The ceiling](security.md#ceilings) on one payment, as `XLM=1000,USDC=250`. `purser dev` has none unless you set it.',
      key: 'maxAmounts',
    },
    SIGNER_DAILY_AMOUNTS: {
      means: 'On one account’s day, for the same assets. On AWS the default is ten times `maxAmounts`.',
      key: 'dailyAmounts',
    },
    SIGNER_DAILY_FEES: {
      means:
        'On its fee bids in a day, in XLM, and again on those that it funds. On AWS the default is 1,000 times `maxFee`.',
      key: 'dailyFees',
    },
    SIGNER_DAILY_RESERVES: {
      means: 'On the reserves of 0.5 XLM that a funder takes on in a day.',
      byDefault: '1000',
      key: 'dailyReserves',
    },
    MAX_FEE: { means: 'The highest fee bid, in XLM.', byDefault: '0.1' },
    MAX_RESOURCE_FEE: { means: 'The most that a contract call pays beyond its bid.', byDefault: '2' },
    TREASURY_ADDRESS: { means: 'Where [withdrawals](withdrawals.md#whose-treasury) go.' },
    ACCOUNT_OWNERS: { means: 'The owners of [older accounts](withdrawals.md#whose-treasury).' },
    RECOVERY_ADDRESS: {
      means: '[The recovery key’s](withdrawals.md#the-recovery-key) address. Pubnet needs it, or `none`.',
    },
    APPROVER_KEYS: { means: '[Pinned approvers](approvals.md#pinned-approvers).' },
    APPROVER_QUORUM: { means: 'How many of them must sign.' },
    SIGNED_APPROVAL_FROM: { means: 'From what amount they must, by asset.' },
    STELLAR_TESTNET_SECRET_KEY: { means: 'The key of the one agent whose signer is `testnet`.' },
  },
  'The model': {
    OLLAMA_BASE_URL: { means: 'Ollama, on this machine or a trusted host.' },
    OLLAMA_MODEL: { means: 'Its model.' },
    OLLAMA_TRUSTED_HOSTS: { means: 'Names without dots, separated by commas.' },
    OPENAI_BASE_URL: {
      means:
        'Or an OpenAI-compatible server, usually ending in `/v1`. Only localhost and names without dots may use http.',
    },
    OPENAI_MODEL: { means: 'Its model.' },
    OPENAI_API_KEY: { means: 'Its key, if it needs one.' },
    BEDROCK_MODEL_ID: {
      means:
        'Or a Bedrock model with structured outputs, in `AWS_REGION`. Subscribe to a Marketplace model first.',
    },
    MODEL_TIMEOUT_SECONDS: { means: 'Up to 300. The default is 60, or 300 for Bedrock on AWS.' },
    PROMPT_TEMPLATE: {
      means: 'Your wording for [the frame](../lib/model/README.md#the-frame) around outside text.',
    },
  },
};

export const COMMAND_SETTINGS: Section = {
  PURSER_URL: { means: 'The server, if it is not `http://127.0.0.1:8787`.' },
  PURSER_API_KEY: { means: 'Its key, which may also be saved in a file, as below.' },
  PURSER_APPROVER_SECRET_KEY: { means: 'The Stellar key for `purser approvals approve --sign`.' },
  PURSER_CONTRACT_SECRET_KEY: { means: 'For `purser contracts`.' },
  PURSER_FUNDER_SECRET_KEY: { means: 'For `purser lanes add`.' },
  PURSER_RECOVERY_SECRET_KEY: { means: 'For `purser recover`.' },
};
