import * as z from 'zod';
import { systemRuntime } from '../../core/runtime.ts';
import { memoryTableName } from '../../signer/kms-names.ts';
import { CommandError, EXIT } from '../exit.ts';
import type { WaitOption, YesOption } from '../options.ts';
import type { Session } from '../session.ts';
import { indent } from '../text.ts';
import { allPages, AwsAccount, unlessMissing } from './account.ts';
import { deployedNetwork, fundsOn, givenNetwork, type LedgerOptions, type Network } from './funds.ts';
import { addressOf, GRACE_DAYS, isRetired, type Key, listKeys, retire } from './keys.ts';
import { canDelete, deleteLeftovers, listServers } from './leftovers.ts';
import {
  isDeleted,
  ledgerSettingsIn,
  listRetained,
  listStacks,
  readTemplate,
  type Resource,
  type Resources,
  type Stack,
  statusOf,
} from './stacks.ts';

export interface TeardownOptions extends LedgerOptions, YesOption, WaitOption {
  abandonTestFunds?: boolean;
}

type Known = Stack & { resources: Resources };

/** Every network that a stack of this name has served: its keys outlive it, and the next may be on another. */
async function networksToAsk(
  aws: AwsAccount,
  stacks: Known[],
  keys: Key[],
  options: TeardownOptions,
): Promise<Network[]> {
  if (keys.length === 0) return [];
  const given = await givenNetwork(options);
  const served = stacks.flatMap(({ resources, createdAt }) => {
    const settings = ledgerSettingsIn(resources);
    return settings ? { settings, createdAt } : [];
  });
  if (!given && keys.some((key) => served.every(({ createdAt }) => key.createdAt < createdAt - 1000))) {
    const cure = 'Give a server of the network that they were used on, with --horizon or --rpc.';
    throw new CommandError(`Some keys are older than any stack that AWS remembers. ${cure}`, EXIT.usage);
  }
  const networks = given ? [given] : [];
  for (const { settings } of served) {
    if (!networks.some(({ name }) => name === settings.STELLAR_NETWORK))
      networks.push(await deployedNetwork(aws, settings));
  }
  return networks;
}

/** Returns the keys that it checked, and those that are already retired. */
async function refuseFunds(
  session: Session,
  aws: AwsAccount,
  name: string,
  stacks: Known[],
  options: TeardownOptions,
): Promise<Key[]> {
  const keys = await listKeys(aws, name);
  const live = keys.filter((key) => !isRetired(key));
  const networks = await networksToAsk(aws, stacks, live, options);
  const funds = [];
  for (const network of networks) {
    if (options.abandonTestFunds && network.name !== 'pubnet') continue;
    for (const key of live) funds.push(...(await fundsOn(network, await addressOf(aws, key))));
  }
  if (funds.length === 0) return keys;
  session.tell(indent(funds));
  const orElse = networks.some((network) => network.name === 'pubnet') ? '' : ' Or add --abandon-test-funds.';
  throw new CommandError(
    `No key or data was deleted: these accounts hold funds. Empty them with "purser close" or "purser recover".${orElse}`,
  );
}

const functionsReply = z.object({
  Functions: z.array(z.object({ FunctionName: z.string(), Description: z.string().nullish() })),
  NextMarker: z.string().nullish(),
});

/** In someone's own CDK app the stack has another name, and holds more than Purser. */
async function refuseLiveSigner(aws: AwsAccount, name: string): Promise<void> {
  const [signer] = await allPages('Marker', async (marker) => {
    const path = `/2015-03-31/functions?${String(new URLSearchParams(marker))}`;
    const page = functionsReply.parse(await aws.lambda('ListFunctions', path));
    return [
      page.Functions.filter(({ Description }) => Description === `Purser ${name}: signer`),
      page.NextMarker,
    ];
  });
  if (signer)
    throw new CommandError(
      `The signer ${signer.FunctionName} is in a stack of your own. Destroy that first.`,
    );
}

async function leftoversOf(aws: AwsAccount, name: string, stacks: Known[]): Promise<Resource[]> {
  const TableName = memoryTableName(name);
  const hasTable = await aws.json('dynamodb', 'DescribeTable', { TableName }).catch(unlessMissing);
  const all = hasTable ? [{ type: 'AWS::DynamoDB::Table', id: TableName }] : [];
  for (const stack of stacks) all.push(...(await listRetained(aws, stack, stack.resources)));
  return [...new Map(all.map((resource) => [`${resource.type} ${resource.id}`, resource])).values()];
}

async function until(deadline: number, what: string, isDone: () => Promise<boolean>): Promise<void> {
  for (let pause = 250; !(await isDone()); pause = Math.min(pause * 2, 15_000)) {
    if (Date.now() >= deadline)
      throw new CommandError(`AWS is still deleting ${what}. Run this again.`, EXIT.waiting);
    await systemRuntime.sleep(pause);
  }
}

/** Nothing that cannot be had back goes until the signer has gone and the ledger has been asked again. */
export async function teardown(session: Session, name: string, options: TeardownOptions): Promise<void> {
  const aws = await AwsAccount.open(session.host.env);
  const stacks: Known[] = [];
  for (const stack of await listStacks(aws, name))
    stacks.push({ ...stack, resources: await readTemplate(aws, stack) });
  const standing = stacks.find((stack) => !isDeleted(stack));
  if (!standing) await refuseLiveSigner(aws, name);
  const found = await refuseFunds(session, aws, name, stacks, options);
  let leftovers = await leftoversOf(aws, name, stacks);
  const where = `account ${await aws.id()}, ${aws.region}`;
  if (stacks.length + found.length + leftovers.length === 0)
    throw new CommandError(`There is no deployment "${name}" in ${where}.`);

  const servers = [];
  for (const { type, id } of leftovers)
    if (type === 'AWS::RDS::DBSubnetGroup') servers.push(...(await listServers(aws, id)));
  session.tell([
    `In ${where}, this deletes:`,
    ...indent([
      ...(standing ? [`the stack Purser-${name}`] : []),
      ...servers.map(({ id }) => `the database ${id}, with all its records and automatic backups`),
      'the signer’s memory, and the logs',
      `the signer’s keys (${found.filter((key) => !isRetired(key)).length}) and the stack’s secrets, after ${GRACE_DAYS} days`,
    ]),
  ]);
  await session.confirm(`Delete the deployment "${name}"?`, options.yes);

  const deadline = Date.now() + options.wait * 1000;
  if (standing) {
    session.tell('Deleting the stack. With a VPC this can take 40 minutes.');
    await aws.query('cloudformation', 'DeleteStack', { StackName: standing.id });
    await until(deadline, 'the stack', async () => {
      const status = await statusOf(aws, standing);
      if (status === 'DELETE_FAILED')
        throw new CommandError(
          'CloudFormation could not delete the stack: its events say why. Mend that, and run this again.',
        );
      return status === 'DELETE_COMPLETE';
    });
  }
  await refuseLiveSigner(aws, name);
  const keys = await refuseFunds(session, aws, name, stacks, options);
  // Without their aliases, a new deployment can take the name at once.
  for (const key of keys) if (key.alias || !isRetired(key)) await retire(aws, key, { freeAlias: true });

  const unknown = leftovers.filter(({ type }) => !canDelete(type));
  await until(
    deadline,
    'the database or its network',
    async () => (leftovers = await deleteLeftovers(aws, leftovers)).length === 0,
  );
  session.show({ retiredKeys: keys.map(({ id }) => id), left: unknown }, [
    `The deployment is gone. Its keys are not billed, and for ${GRACE_DAYS} days KMS can cancel their deletion.`,
    'What you made yourself is left: secrets, snapshots, a database of your own and the CDK’s bootstrap stack.',
    ...unknown.map(({ type, id }) => `So is ${type} ${id}.`),
  ]);
}
