import { readFileSync } from 'node:fs';
import { Keypair } from '@stellar/stellar-sdk/base';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { expect, test, vi } from 'vitest';
import { Purser } from '../../infra/purser.ts';
import { ACCOUNT_ID, CONTRACT_ID, ISSUED_ASSET } from '../support/aws-synth.ts';
import { functionsOf, resourcesOf } from '../support/aws-template.ts';
import { parseProps, propsFromContext } from '../../lib/hosts/stack/parse-props.ts';

// The template's own tests validate it, and the validator takes seconds to load.
vi.stubEnv('CDK_VALIDATION', 'false');

const { context } = JSON.parse(readFileSync(new URL('../../cdk.json', import.meta.url), 'utf8'));
const TIME = '2027-01-31T09:30:00Z';
const propsWith = (changes) => propsFromContext({ ...context, 'aws:cdk:bundling-stacks': [], ...changes });

test('text from the command line reads as the same values in cdk.json do', () => {
  expect(
    parseProps(propsWith({ channelAccounts: ' 5 ', maxAmounts: '{" xlm ": "7"}', alarmEmail: '' })),
  ).toEqual(parseProps(propsWith({ channelAccounts: 5, maxAmounts: { XLM: 7 } })));
});

test.each([
  [{ size: 'large' }, 'size'],
  [{ name: 'a/b' }, 'name'],
  [{ network: 'mainnet' }, 'network'],
  [{ alarmMail: 'a@example.com' }, 'alarmMail'],
  [{ alarmEmail: 'nobody' }, 'alarmEmail'],
  [{ channelAccounts: '-1' }, 'channelAccounts'],
  [{ channelAccounts: 1.5 }, 'channelAccounts'],
  [{ maxAmounts: '{XLM' }, 'maxAmounts'],
  [{ maxAmounts: {} }, 'maxAmounts'],
  [{ maxAmounts: { USDT: '5' } }, 'maxAmounts.USDT'],
  [{ maxAmounts: { XLM: 1.5 } }, 'maxAmounts.XLM'],
  [{ maxAmounts: { XLM: '1', native: '2' } }, 'maxAmounts.native: is listed twice'],
  [{ maxFee: 'lots' }, 'maxFee'],
  [{ maxFee: '500' }, 'maxFee'],
  [{ txTimeoutSeconds: 300 }, 'txTimeoutSeconds'],
  [{ horizonUrl: 'http://horizon.example.com' }, 'horizonUrl'],
  [{ rpcUrl: 'rpc' }, 'rpcUrl'],
  [{ network: 'pubnet', alarmEmail: 'a@example.com' }, 'horizonUrl: is needed on pubnet'],
  [{ network: 'pubnet', ledgerSecret: 'ledger' }, 'alarmEmail: is needed on pubnet'],
  [{ network: 'pubnet', ledgerSecret: 'l', alarmEmail: 'a@example.com' }, /recoveryAddress: .*"none"/],
  [{ recoveryAddress: CONTRACT_ID }, 'recoveryAddress: must be a G…'],
  [{ treasuryAddress: 'none' }, 'treasuryAddress: must be a G… or M…'],
  [{ registryContractId: CONTRACT_ID }, 'rpcUrl: is needed with registryContractId'],
  [{ registryContractId: ACCOUNT_ID, ledgerSecret: 'l' }, 'registryContractId: must be a C…'],
  [{ maxResourceFee: '401' }, 'maxResourceFee: '],
  [{ anchorSeconds: 0 }, 'anchorSeconds: '],
  [{ policyDelaySeconds: '1h' }, 'policyDelaySeconds: '],
  [{ hold: 'maybe' }, 'hold: must be true or false'],
  [{ databaseRestoreFrom: 'db-A1' }, 'databaseRestoreTime: is needed'],
  [{ databaseRestoreTime: TIME }, 'databaseRestoreFrom: is needed'],
  [{ databaseRestoreFrom: 'db-A1', databaseRestoreTime: '2027-01-31 09:30' }, 'databaseRestoreTime: must be'],
  [
    { databaseRestoreFrom: 'cluster-A1', databaseRestoreTime: TIME },
    'databaseRestoreFrom: must be a database',
  ],
  [{ databaseRestoreFrom: 'db-A1', databaseSnapshot: 'before' }, 'databaseSnapshot: must not'],
  [{ size: 'production', databaseSnapshot: 'before' }, 'databaseVersion: is needed'],
  [{ databaseVersion: 17.1 }, 'databaseVersion: '],
  [{ domainName: 'purser.example.com' }, 'certificateArn'],
  [{ domainName: 'https://purser.example.com' }, 'domainName'],
  [{ dailyAmounts: { [ISSUED_ASSET]: '5' } }, 'dailyAmounts: must list the same assets'],
  [{ dailyFees: '0' }, 'dailyFees'],
  [{ approverKeys: [`ann=${ACCOUNT_ID}`] }, 'signedApprovalFrom: must be set together with approverKeys'],
  [{ approverKeys: ['ann=G123'], signedApprovalFrom: { XLM: '1' } }, 'approverKeys: '],
  [
    { approverKeys: `ann=${ACCOUNT_ID}`, signedApprovalFrom: { XLM: '1' }, approverQuorum: 2 },
    'approverQuorum: ',
  ],
  [{ approverQuorum: 2 }, 'approverKeys: is needed'],
  [{ oidcClientId: 'purser' }, 'oidcIssuer: must be set, since oidcClientId is'],
  [{ oidcSecret: 'purser/oidc' }, 'oidcClientId: is needed'],
  [{ oidcClientSecret: 'in the open' }, 'oidcClientSecret'],
  [{ walletOwners: ['G123=acme'] }, 'walletOwners: entry 1'],
  [{ bedrockModelId: '*' }, 'bedrockModelId: '],
  [{ bedrockModelId: 'a', openaiModel: 'b' }, 'only one model provider'],
  [{ openaiModel: 'b' }, 'openaiBaseUrl: must be set'],
  [{ openaiModel: 'b', openaiBaseUrl: 'http://localhost/v1' }, 'openaiBaseUrl'],
  [{ openaiApiKey: 'in the open' }, 'openaiApiKey'],
  [{ modelSecret: 'purser/model' }, 'openaiBaseUrl: is needed'],
])('%j is refused by name', (changes, named) => {
  expect(() => parseProps(propsWith(changes))).toThrow(named);
});

test.each(['/?key=hunter2', '/v1/hunter2hunter2hunter2'])(
  'a token in a URL, as in %s, is refused unsaid',
  (path) => {
    const parse = () => parseProps(propsWith({ rpcUrl: `https://rpc.example.com${path}` }));
    expect(parse).toThrow(/rpcUrl: .* ledgerSecret/);
    expect(parse).not.toThrow('hunter2');
  },
);

test('a hold is off unless it is asked for, in either spelling', () => {
  const holds = [undefined, false, 'false', true, 'true'].map((hold) => parseProps(propsWith({ hold })).hold);
  expect(holds).toEqual([false, false, false, true, true]);
});

test("settings that pass Lambda's 4 KB stop the synth", () => {
  const stack = new Stack(new App({ context: { 'aws:cdk:bundling-stacks': [] } }), 'Crowded');
  const approverKeys = Array.from({ length: 60 }, (_, n) => `p${n}=${Keypair.random().publicKey()}`);
  const props = propsWith({ approverKeys, signedApprovalFrom: { XLM: '1' } });
  expect(() => new Purser(stack, 'Purser', props)).toThrow(/4 KB.*APPROVER_KEYS/);
});

test('in another app, two deployments share a stack, and either size starts from a snapshot', () => {
  const stack = new Stack(new App({ context: { 'aws:cdk:bundling-stacks': [] } }), 'Theirs');
  new Purser(stack, 'Purser', propsWith({ name: 'a', databaseSnapshot: 'before-a' }));
  new Purser(
    stack,
    'Other',
    propsWith({ name: 'b', size: 'production', databaseSnapshot: 'before-b', databaseVersion: '17.10' }),
  );
  const template = Template.fromStack(stack).toJSON();
  const [instance] = resourcesOf(template, 'AWS::RDS::DBInstance');
  const [cluster] = resourcesOf(template, 'AWS::RDS::DBCluster');
  expect([instance.DBSnapshotIdentifier, cluster.SnapshotIdentifier]).toEqual(['before-a', 'before-b']);
  // The restored server takes the new stack's password, which is the one that migrate reads.
  for (const server of [instance, cluster])
    expect(JSON.stringify(server.MasterUserPassword)).toContain('DatabaseOwner');
  expect(resourcesOf(template, 'AWS::SecretsManager::SecretTargetAttachment')).toEqual([]);
  // With no model there is no planner, and the api knows it.
  expect(JSON.stringify(template)).not.toMatch(/planner|PLAN(NED)?_QUEUE/);
  expect(functionsOf(template).api.Environment.Variables.HORIZON_URL).toBe(
    'https://horizon-testnet.stellar.org',
  );
});
