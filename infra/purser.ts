import { Duration } from 'aws-cdk-lib';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { sharesOf } from '../lib/hosts/stack/concurrency.ts';
import { Database } from './database.ts';
import { PurserFunction, type PurserFunctionProps } from './function.ts';
import { HttpFront } from './http-api.ts';
import { migrateOnDeploy } from './migration.ts';
import { Monitoring } from './monitoring.ts';
import { Network } from './network.ts';
import { addOutputs } from './outputs.ts';
import { OwnDatabase } from './own-database.ts';
import { addPlanning } from './planning.ts';
import type { Deployment, PurserProps } from '../lib/hosts/stack/props.ts';
import { PurserQueue, showDepths } from './queue.ts';
import { createLast, retain, retainOnlyOnceCreated } from './retain.ts';
import { generatedSecret } from './secrets.ts';
import { addSignerMemory } from './signer-memory.ts';
import { equipSigner, signerRoleName } from './signing.ts';
import { SIZES } from '../lib/hosts/stack/sizes.ts';
import { denyDirectInvocation } from './triggers.ts';
import {
  approverVariables,
  ledgerVariables,
  pinVariables,
  pipelineVariables,
  signInVariables,
} from '../lib/hosts/stack/variables.ts';
import { parseProps } from '../lib/hosts/stack/parse-props.ts';

export { DeploymentError } from '../lib/hosts/stack/props.ts';
export type { PurserProps };

const SWEEP_SECONDS = 60;

/** A whole Purser. Only its signer can use a key, and only its pipeline can reach the signer. */
export class Purser extends Construct {
  readonly url: string;
  readonly ownerKeys: ISecret;
  readonly operatorKey: ISecret;
  readonly alarmTopic: ITopic;

  constructor(scope: Construct, id: string, props: PurserProps) {
    super(scope, id);
    const deployment = parseProps(props);
    const size = SIZES[deployment.size];
    const shares = sharesOf(deployment);
    const { databaseUrlSecretArn } = deployment;
    const database = databaseUrlSecretArn
      ? new OwnDatabase(this, 'OwnDatabase', databaseUrlSecretArn, size)
      : new Database(this, 'Database', new Network(this, 'Network', size), deployment);
    const network = database.placement;

    const define = (name: string, own: Omit<PurserFunctionProps, 'deployment' | 'size'>): PurserFunction =>
      new PurserFunction(this, name, { deployment: deployment.name, size, ...own });
    const api = define('api', { network, timeoutSeconds: 29, memoryMb: 1024, maxConcurrency: shares.api });
    api.configure({ WAITING_REQUESTS: shares.waiting });
    // It polls for 20 seconds, and its last request to the ledger may begin as they end.
    const pipeline = define('pipeline', { network, timeoutSeconds: 60, memoryMb: 512 });
    const sweeper = define('sweeper', { network, timeoutSeconds: 55, memoryMb: 512 });
    const signer = define('signer', {
      roleName: signerRoleName(this, deployment.name),
      timeoutSeconds: 20,
      memoryMb: 512,
    });
    // A receiver has 15 seconds. Outside the VPC, no webhook's address can lead to the database.
    const notifier = define('notifier', { timeoutSeconds: 30, memoryMb: 256 });
    const migrate = define('migrate', { network, timeoutSeconds: 600, memoryMb: 512 });

    const toPipeline = { consumer: pipeline, maxConcurrency: shares.queue };
    const work = new PurserQueue(this, 'work', toPipeline);
    const sign = new PurserQueue(this, 'sign', { consumer: signer, maxConcurrency: shares.queue });
    const signed = new PurserQueue(this, 'signed', toPipeline);
    work.acceptFrom(api, pipeline, sweeper);
    sign.acceptFrom(pipeline);
    signed.acceptFrom(signer);

    const core = [api, pipeline, sweeper];
    const notify = new PurserQueue(this, 'notify', { consumer: notifier, maxConcurrency: shares.queue });
    const notified = new PurserQueue(this, 'notified', {
      consumer: pipeline,
      maxConcurrency: shares.replies,
    });
    notify.acceptFrom(...core);
    notified.acceptFrom(notifier);

    const planning = addPlanning(this, deployment, pipeline);
    planning?.plan.acceptFrom(api, sweeper);
    const queues = [sign, signed, notify, notified, ...(planning ? [planning.plan, planning.planned] : [])];
    showDepths(api, work, queues);
    const consumers = [pipeline, signer, notifier, ...(planning ? [planning.planner] : [])];
    if (deployment.denyDirectInvocation) denyDirectInvocation(this, consumers);

    equipSigner(signer, deployment);
    const memory = addSignerMemory(this, signer, deployment);

    const encryptionKey = generatedSecret(this, 'EncryptionKey', "Encrypts Purser's webhooks", 'key');
    // The database outlives the stack, and its webhooks cannot be read without this.
    retain(encryptionKey);
    for (const fn of core) {
      database.connect(fn);
      fn.readSecret('ENCRYPTION_KEY_SECRET_ID', encryptionKey);
      fn.configure(pipelineVariables(deployment));
    }
    connectToLedger(this, core, deployment);
    const migration = migrateOnDeploy(this, migrate, database, deployment);
    for (const fn of [...core, signer]) fn.lambda.node.addDependency(migration);

    new Rule(this, 'EachMinute', {
      schedule: Schedule.rate(Duration.seconds(SWEEP_SECONDS)),
      targets: [new LambdaFunction(sweeper.lambda)],
    });
    // The next sweep is the retry.
    sweeper.lambda.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: Duration.minutes(1) });

    const ownerKeys = generatedSecret(this, 'OwnerKeys', "Purser's owner keys, by owner id", 'owner');
    const operatorKey = generatedSecret(this, 'OperatorKey', "Purser's kill switch key", 'operator');
    api.readSecret('OWNER_KEYS_SECRET_ID', ownerKeys);
    api.readSecret('OPERATOR_KEY_SECRET_ID', operatorKey);
    const front = new HttpFront(this, 'Http', api, deployment, size);
    api.configure(signInVariables(deployment));
    if (deployment.oidcSecret)
      api.readSecret('OIDC_SECRET_ID', Secret.fromSecretNameV2(this, 'OidcSecret', deployment.oidcSecret));
    // The address belongs to the API, and only the API's integration names a function: there is no cycle.
    for (const fn of [...core, signer])
      fn.configure({ PUBLIC_URL: front.url, ...approverVariables(deployment), ...pinVariables(deployment) });

    const monitoring = new Monitoring(this, 'Monitoring', {
      deployment,
      api: front.api,
      functions: [api, sweeper, ...consumers],
      queues: [work, ...queues],
    });
    addOutputs(this, {
      deployment,
      front,
      database,
      signer,
      sign,
      ownerKeys,
      operatorKey,
      encryptionKey,
      monitoring,
    });

    // The table's name is fixed, so one that a failed deploy left would fail the next.
    createLast(this, memory);
    const guarded = [memory, database, ...(network ? [network.vpc] : [])];
    retainOnlyOnceCreated(this, deployment.network === 'pubnet' ? guarded : []);
    this.url = front.url;
    this.ownerKeys = ownerKeys;
    this.operatorKey = operatorKey;
    this.alarmTopic = monitoring.topic;
  }
}

function connectToLedger(scope: Construct, functions: PurserFunction[], deployment: Deployment): void {
  const { ledgerSecret } = deployment;
  const secret = ledgerSecret && Secret.fromSecretNameV2(scope, 'LedgerSecret', ledgerSecret);
  for (const fn of functions) {
    fn.configure({
      ...ledgerVariables(deployment),
      WITNESS_HORIZON_URL: deployment.witnessHorizonUrl,
      WITNESS_RPC_URL: deployment.witnessRpcUrl,
      TX_TIMEOUT_SECONDS: deployment.txTimeoutSeconds,
      MAX_FEE: deployment.maxFee,
      SWEEP_SECONDS,
      CHANNEL_ACCOUNTS: deployment.channelAccounts,
    });
    if (secret) fn.readSecret('LEDGER_SECRET_ID', secret);
  }
}
