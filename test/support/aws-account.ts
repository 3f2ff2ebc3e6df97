import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { vi } from 'vitest';
import { AwsAccount } from '../../lib/cli/aws/account.ts';
import { listStacks, statusOf } from '../../lib/cli/aws/stacks.ts';
import { createLogger } from '../../lib/core/log.ts';
import { createKmsKeyring } from '../../lib/signer/kms-keyring.ts';
import { createKmsClient } from '../../lib/signer/kms.ts';
import { command } from '../cli/terminal.ts';
import { ACCOUNT, environmentFor, REGION, startEmulator, useEndpoint } from './aws-emulator.ts';
import { templateOf } from './aws-props.ts';
import { functionsOf } from './aws-template.ts';

const SERVICES = 'kms,secretsmanager,dynamodb,cloudformation,rds,ec2,logs,lambda,ssm,sts,iam';

/** Of a real template, all that outlives the stack, and a signer that holds the sweeper's settings. */
function lastingPart(name, props, HORIZON_URL) {
  const template = templateOf(props);
  const lasting = Object.entries(template.Resources)
    .filter(([, { DeletionPolicy }]) => DeletionPolicy?.startsWith('Retain'))
    .map(([id, { Type, DeletionPolicy, Properties }]) => {
      const { ResourcePolicy: __, TableName, ...rest } = Properties;
      return [
        id,
        { Type, DeletionPolicy, Properties: { ...rest, TableName: TableName?.replace('main', name) } },
      ];
    });
  const { STELLAR_NETWORK, SWEEP_SECONDS } = functionsOf(template).sweeper.Environment.Variables;
  const Properties = {
    Description: `Purser ${name}: signer`,
    Runtime: 'nodejs22.x',
    Handler: 'index.handler',
    Code: { ZipFile: '// Never run.' },
    Role: `arn:aws:iam::${ACCOUNT}:role/unused`,
    Environment: { Variables: { STELLAR_NETWORK, SWEEP_SECONDS, HORIZON_URL } },
  };
  const Resources = { ...Object.fromEntries(lasting), Signer: { Type: 'AWS::Lambda::Function', Properties } };
  return JSON.stringify({ Conditions: template.Conditions, Resources });
}

/**
 * The emulator as an operator's account. `account.answers[ACTION]` replies in its place, or returns nothing to let
 * the call by. It lacks KMS's policies, so the two denials that a retirement must lift are judged here.
 */
export async function startAccount() {
  const emulator = await startEmulator(SERVICES);
  const policies = new Map();
  const listings = new Map();
  const account = { answers: {} };
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = await text(request);
    const action = headers['x-amz-target']?.split('.')[1] ?? new URLSearchParams(body).get('Action') ?? url;
    const input = body.startsWith('{') ? JSON.parse(body) : {};
    if (action === 'PutKeyPolicy') policies.set('latest', input.Policy).set(input.KeyId, input.Policy);
    const policy = policies.get(input.KeyId ?? 'latest');
    const isDenied =
      /^(ScheduleKeyDeletion|DeleteAlias)$/.test(action) && (policy ?? action).includes(action);
    const answer = isDenied ? { __type: 'DeniedByKeyPolicy' } : await account.answers[action]?.(input);
    if (answer) return void response.writeHead(answer.__type ? 400 : 200).end(JSON.stringify(answer));
    // AWS lists a deleted stack's resources for 90 days, and the emulator forgets them.
    if (listings.has(body)) return void response.end(listings.get(body));
    const { host: _, 'content-length': __, ...passed } = headers;
    const reply = await fetch(emulator.endpoint + url, { method, headers: passed, ...(body && { body }) });
    const replied = await reply.text();
    if (action === 'ListStackResources') listings.set(body, replied);
    response
      .writeHead(reply.status, { 'content-type': reply.headers.get('content-type') ?? '' })
      .end(replied);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  useEndpoint(endpoint);
  const aws = await AwsAccount.open(environmentFor(endpoint));

  return Object.assign(account, {
    aws,
    endpoint,
    purser: (args, { env, ...options } = {}) =>
      command(args, { env: { ...environmentFor(endpoint), ...env }, ...options }),
    async createStack(name, props, ledgerUrl, StackName = `Purser-${name}`) {
      await aws.query('cloudformation', 'CreateStack', {
        StackName,
        TemplateBody: lastingPart(name, props, ledgerUrl),
      });
      await vi.waitUntil(async () => (await statusOf(aws, { id: StackName })) === 'CREATE_COMPLETE', 30_000);
    },
    /** As `cdk destroy` does. */
    async destroyStack(name) {
      const [stack] = await listStacks(aws, name);
      await aws.query('cloudformation', 'ListStackResources', { StackName: stack.id });
      await aws.query('cloudformation', 'DeleteStack', { StackName: stack.id });
      await vi.waitUntil(async () => (await statusOf(aws, stack)) === 'DELETE_COMPLETE', 30_000);
    },
    /** A key as the signer makes it. */
    async createKey(deployment, owner) {
      const signerRoleArn = `arn:aws:iam::${ACCOUNT}:role/purser-${deployment}-${REGION}-signer`;
      const access = { client: createKmsClient(), networkPassphrase: '', runtime: { sleep: async () => {} } };
      const key = await createKmsKeyring({
        ...access,
        deployment,
        signerRoleArn,
        log: createLogger(() => {}),
      }).create(owner);
      const state = async () =>
        (await aws.json('kms', 'DescribeKey', { KeyId: key.keyArn })).KeyMetadata.KeyState;
      return { arn: key.keyArn, address: key.getAccountId(), state };
    },
    async stop() {
      server.close().closeAllConnections();
      await emulator.stop();
    },
  });
}
