import type * as z from 'zod';
import { nearest } from '../../hosts/settings/near-miss.ts';
import type { Environment } from '../../hosts/settings/read.ts';
import { type Policy, policySchema } from '../../policy/schema.ts';
import { newAgentSchema } from '../../wire/agents.ts';
import { newWebhookSchema } from '../../wire/webhooks.ts';
import { type Path, readYamlFile, type YamlFile } from '../files.ts';
import { type FilePolicy, type FleetFile, fleetFileSchema } from './schema.ts';
import { foldName } from '../../core/text.ts';

export type WantedAgent = Omit<FleetFile['agents'][string], 'policy'> & { name: string; policy: Policy };
export type WantedWebhook = z.output<typeof newWebhookSchema>;

/** What a file asks for, with every name in it followed. */
export interface Fleet {
  source: YamlFile;
  budgets: FleetFile['budgets'];
  /** Each place that names a budget. It may be one that only the server has. */
  budgetUses: { name: string; at: Path }[];
  agents: WantedAgent[];
  webhooks: WantedWebhook[];
}

export function notAmong(section: string, name: string, names: string[]): string {
  const meant = nearest(name, names);
  return `${JSON.stringify(name)} is not in "${section}"${meant ? `. The nearest is ${JSON.stringify(meant)}` : ''}`;
}

function webhooksOf(source: YamlFile, file: FleetFile, env: Environment): WantedWebhook[] {
  const urls = new Set<string>();
  return file.webhooks.map(({ url: given, urlEnv, ...rest }, place) => {
    if ((given === undefined) === (urlEnv === undefined))
      throw source.mistake(['webhooks', place], 'needs either url or urlEnv');
    const url = newWebhookSchema.shape.url.safeParse(given ?? env[urlEnv ?? '']).data;
    if (url === undefined)
      throw source.mistake(['webhooks', place, 'urlEnv'], `set ${urlEnv} to the webhook’s https URL`);
    const { href } = new URL(url);
    if (urls.has(href)) throw source.mistake(['webhooks', place], 'has the URL of another');
    urls.add(href);
    return { ...rest, url: href };
  });
}

function checkFunding(source: YamlFile, agents: WantedAgent[]): void {
  const byName = new Map(agents.map((agent) => [foldName(agent.name), agent]));
  function follow(name: string, at: Path): WantedAgent {
    const agent = byName.get(foldName(name));
    if (agent) return agent;
    throw source.mistake(
      at,
      notAmong(
        'agents',
        name,
        agents.map((each) => each.name),
      ),
    );
  }
  for (const agent of agents) {
    const at = ['agents', agent.name];
    const funder = agent.fundedBy && follow(agent.fundedBy, [...at, 'fundedBy']);
    if (funder && (funder.fundedBy || funder.signer !== 'managed'))
      throw source.mistake([...at, 'fundedBy'], 'must be a "managed" agent that is not sponsored itself');
    const seen = new Set<WantedAgent>();
    for (let paid = agent; paid.topUp?.from;) {
      const from = ['agents', paid.name, 'topUp', 'from'];
      seen.add(paid);
      paid = follow(paid.topUp.from, from);
      if (seen.has(paid)) throw source.mistake(from, 'makes a loop of top-ups');
    }
  }
}

export async function readFleet(
  path: string,
  network: () => Promise<string>,
  env: Environment,
): Promise<Fleet> {
  const source = await readYamlFile(path, 'fleet', network);
  const file = source.parse(fleetFileSchema);
  const payees = new Map(Object.entries(file.payees));
  const budgetUses: Fleet['budgetUses'] = Object.entries(file.budgets).flatMap(([name, { parent }]) =>
    parent ? { name: parent, at: ['budgets', name, 'parent'] } : [],
  );

  function withPayees({ payees: names = [], ...policy }: FilePolicy, at: Path): Policy {
    for (const [place, name] of (policy.budgets ?? []).entries())
      budgetUses.push({ name, at: [...at, 'budgets', place] });
    const shared = [...new Set(names)].map((name) => {
      const payee = payees.get(name);
      if (payee !== undefined) return { name, ...(typeof payee === 'string' ? { address: payee } : payee) };
      throw source.mistake(
        [...at, 'payees', names.indexOf(name)],
        notAmong('payees', name, [...payees.keys()]),
      );
    });
    if (shared.length === 0) return policy;
    // The policy's own come first, so that a fault in them is at the place that it names.
    const whole = policySchema.safeParse({
      ...policy,
      allowedDestinations: [...policy.allowedDestinations, ...shared],
    });
    const [fault] = whole.error?.issues ?? [];
    if (!fault) return whole.data as Policy;
    const name = shared[Number(fault.path[1]) - policy.allowedDestinations.length]?.name;
    throw source.mistake([...at, 'payees', ...(name ? [names.indexOf(name)] : [])], fault.message);
  }

  const policies = new Map(
    Object.entries(file.policies).map(([name, policy]) => [name, withPayees(policy, ['policies', name])]),
  );
  const agents = Object.entries(file.agents).map(([name, { policy: given, ...traits }]) => {
    const at = ['agents', name, 'policy'];
    const policy = typeof given === 'string' ? policies.get(given) : withPayees(given, at);
    if (!policy) throw source.mistake(at, notAmong('policies', given as string, [...policies.keys()]));
    const { topUp, fundedBy, ...rest } = traits;
    if (topUp && !policy.allowedAssets.includes(topUp.asset))
      throw source.mistake(['agents', name, 'topUp', 'asset'], 'must be one that its policy allows');
    const [fault] =
      newAgentSchema.safeParse({ name, ...rest, fundedBy: fundedBy && 'funder' }).error?.issues ?? [];
    if (fault) throw source.mistake(['agents', name, ...fault.path], fault.message);
    return { name, ...traits, policy };
  });
  checkFunding(source, agents);
  return { source, budgets: file.budgets, budgetUses, agents, webhooks: webhooksOf(source, file, env) };
}
