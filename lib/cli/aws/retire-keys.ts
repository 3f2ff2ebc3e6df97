import type { Agent } from '../../client/index.ts';
import { PASSPHRASES } from '../../core/networks.ts';
import { aliasOf } from '../../signer/kms-names.ts';
import { CommandError, EXIT } from '../exit.ts';
import type { YesOption } from '../options.ts';
import type { Session } from '../session.ts';
import { indent, quoted } from '../text.ts';
import { AwsAccount } from './account.ts';
import { deployedNetwork, fundsOn, givenNetwork, type LedgerOptions, type Network } from './funds.ts';
import { addressOf, bringBack, GRACE_DAYS, isRetired, type Key, listKeys, retire } from './keys.ts';
import { isDeleted, ledgerSettingsIn, listStacks, readTemplate } from './stacks.ts';

export type RetireOptions = LedgerOptions & YesOption;

async function networkOf(aws: AwsAccount, name: string): Promise<Network> {
  const stack = (await listStacks(aws, name)).find((each) => !isDeleted(each));
  const settings = stack && ledgerSettingsIn(await readTemplate(aws, stack));
  if (settings) return deployedNetwork(aws, settings);
  throw new CommandError(
    `There is no stack Purser-${name} in ${aws.region}. Give --horizon or --rpc.`,
    EXIT.usage,
  );
}

/** Purser says whose life is over, and the ledger and KMS are asked whether anything still hangs on the key. */
export async function retireKeys(session: Session, name: string, options: RetireOptions): Promise<void> {
  const aws = await AwsAccount.open(session.host.env);
  const network = (await givenNetwork(options)) ?? (await networkOf(aws, name));
  if ((await session.client.me()).network !== PASSPHRASES[network.name])
    throw new CommandError(`The ledger server is on ${network.name}, and the Purser at PURSER_URL is not.`);
  const keys = new Map((await listKeys(aws, name)).map((key) => [key.alias, key]));

  const closed: { agent: Agent; key: Key; address: string }[] = [];
  const result = { retired: [] as string[], restored: [] as string[], kept: [] as string[] };
  for await (const agent of session.client.agents.list()) {
    const { id, status, stellarAddress: address } = agent;
    const key = keys.get(aliasOf(name, { kind: 'managed', agentId: id }));
    if (status !== 'deactivated' || !key || !address) continue;
    const funds = await fundsOn(network, address);
    // A cancelled deletion leaves a key disabled, so one that is merely disabled is left to whoever did that.
    if (funds.length > 0 && isRetired(key)) {
      await bringBack(aws, key);
      result.restored.push(id);
      session.tell(`The key of ${id} is back, since ${funds.join(', and ')}. Close the agent again.`);
    } else if (funds.length > 0) {
      result.kept.push(id);
      session.tell(`${id} keeps its key, since ${funds.join(', and ')}. See "purser close".`);
    } else if (!isRetired(key)) {
      if ((await addressOf(aws, key)) !== address)
        throw new CommandError(
          `The key of ${id} is another account’s. Is PURSER_URL that of the deployment "${name}"?`,
        );
      closed.push({ agent, key, address });
    }
  }

  if (closed.length > 0) {
    session.tell([
      'These agents are closed:',
      ...indent(closed.map(({ agent }) => `${agent.id} ${quoted(agent.name)}`)),
    ]);
    await session.confirm(
      `Delete their keys in ${GRACE_DAYS} days? What is sent to them after that is lost.`,
      options.yes,
    );
  }
  for (const { agent, key, address } of closed) {
    // The question may have stood for long.
    const isFunded = (await fundsOn(network, address)).length > 0;
    if (!isFunded) await retire(aws, key, { freeAlias: false });
    result[isFunded ? 'kept' : 'retired'].push(agent.id);
  }
  session.show(result, [
    result.retired.length > 0
      ? `Keys retired: ${result.retired.length}. Run this again within ${GRACE_DAYS} days: it brings back any whose account has been paid into.`
      : 'There is no key to retire.',
  ]);
}
