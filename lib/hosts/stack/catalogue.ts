import type { PurserProps } from './props.ts';

/** For docs/settings.md: the meaning of each key that stands for no variable. Defaults come from the schema and cdk.json. */
export const STACK_SETTINGS: Partial<Record<keyof PurserProps, string>> = {
  name: 'Names the stack (`Purser-main`) and its keys. Another name is another wallet.',
  size: 'Or `production`. To change it, [move the deployment](deployment.md#move-a-deployment).',
  alarmEmail: 'Where alarms go. Pubnet needs it.',
  domainName: 'A custom domain, which turns off the `execute-api` address. The outputs give its CNAME.',
  certificateArn: 'Its ACM certificate, in the stack’s Region.',
  ledgerSecret: 'The name of a JSON secret with any of the ledger servers’ URLs and `STELLAR_AUTH_HEADER`.',
  oidcSecret: 'The name of one with `OIDC_CLIENT_SECRET`.',
  modelSecret: 'The name of one with `OPENAI_API_KEY`.',
  maxTimeoutSeconds: 'The signer’s ceiling on an envelope’s life.',
  lambdaConcurrency:
    'The account’s quota: 10 unless set, though `production`’s queues then count on 1,000. From 200, the api leaves the pipeline room.',
  denyDirectInvocation:
    'Denies the account a way around the queues. `me-central-1` and GovCloud need it off.',
  cloudwatchDashboard: 'Costs $3 a month. It is on, except for `small` with your own Postgres.',
  databaseUrlSecretArn:
    '[Your own Postgres](deployment.md#your-own-postgres). The keys below are for the stack’s.',
  backupDays: 'By default 1, which is all that the Free plan allows, 7 on pubnet and 35 on `production`.',
  databaseSnapshot: 'A snapshot to [restore](deployment.md#restore-the-database).',
  databaseRestoreFrom: 'Or the `DatabaseId` output of a database to restore.',
  databaseRestoreTime: 'The moment, such as `2027-01-31T09:30:00Z`, at least five minutes ago.',
  databaseVersion: 'Postgres’s minor version, for when AWS no longer offers the default (`17.9` on Aurora).',
};
