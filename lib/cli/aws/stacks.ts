import * as z from 'zod';
import { allPages, type AwsAccount, isAwsError, xmlList } from './account.ts';

export interface Stack {
  id: string;
  status: string;
  createdAt: number;
}

export const isDeleted = ({ status }: Stack): boolean => status === 'DELETE_COMPLETE';

const summary = z.object({
  StackId: z.string(),
  StackName: z.string(),
  StackStatus: z.string(),
  CreationTime: z.string(),
});
const stacksReply = z.object({
  StackSummaries: xmlList('member', summary),
  NextToken: z.string().optional(),
});

/** The deployment's stack, and those of its name that were deleted in the last 90 days. The newest comes first. */
export async function listStacks(aws: AwsAccount, name: string): Promise<Stack[]> {
  const all = await allPages('NextToken', async (marker) => {
    const page = stacksReply.parse(await aws.query('cloudformation', 'ListStacks', marker));
    return [page.StackSummaries, page.NextToken];
  });
  return all
    .filter(({ StackName }) => StackName === `Purser-${name}`)
    .map((stack) => ({
      id: stack.StackId,
      status: stack.StackStatus,
      createdAt: Date.parse(stack.CreationTime),
    }))
    .toSorted((a, b) => b.createdAt - a.createdAt);
}

export async function statusOf(aws: AwsAccount, { id }: Stack): Promise<string | undefined> {
  const reply = z.object({ Stacks: xmlList('member', z.object({ StackStatus: z.string() })) });
  return reply.parse(await aws.query('cloudformation', 'DescribeStacks', { StackName: id })).Stacks[0]
    ?.StackStatus;
}

const declared = z.object({
  Type: z.string(),
  DeletionPolicy: z.string().optional(),
  Properties: z
    .object({ Environment: z.object({ Variables: z.record(z.string(), z.unknown()) }).optional() })
    .optional(),
});

export type Resources = Record<string, z.infer<typeof declared>>;

export async function readTemplate(aws: AwsAccount, stack: Stack): Promise<Resources> {
  // A stack that never got past its first change set has none.
  if (stack.status === 'REVIEW_IN_PROGRESS') return {};
  const reply = await aws
    .query('cloudformation', 'GetTemplate', { StackName: stack.id })
    .catch((error: unknown) => {
      if (isDeleted(stack) && isAwsError(error, /ValidationError/)) return {};
      throw error;
    });
  const { TemplateBody } = z.object({ TemplateBody: z.string().optional() }).parse(reply);
  return z
    .object({ Resources: z.record(z.string(), declared).default({}) })
    .parse(JSON.parse(TemplateBody || '{}')).Resources;
}

/** The settings of a function that reads the ledger, where the template spells them out. */
export function ledgerSettingsIn(resources: Resources): Record<string, string> | undefined {
  const variables = Object.values(resources)
    .map(({ Properties }) => Properties?.Environment?.Variables)
    .find((each) => each?.SWEEP_SECONDS);
  const spelt = Object.entries(variables ?? {}).filter(
    (entry): entry is [string, string] => typeof entry[1] === 'string',
  );
  return variables && Object.fromEntries(spelt);
}

export interface Resource {
  type: string;
  id: string;
}

const resourcesReply = z.object({
  StackResourceSummaries: xmlList(
    'member',
    z.object({ LogicalResourceId: z.string(), PhysicalResourceId: z.string().optional() }),
  ),
  NextToken: z.string().optional(),
});

/** What deleting the stack leaves in the account, or has left. */
export async function listRetained(aws: AwsAccount, stack: Stack, resources: Resources): Promise<Resource[]> {
  if (Object.keys(resources).length === 0) return [];
  const made = await allPages('NextToken', async (marker) => {
    const input = { StackName: stack.id, ...marker };
    const page = resourcesReply.parse(await aws.query('cloudformation', 'ListStackResources', input));
    return [page.StackResourceSummaries, page.NextToken];
  });
  return made.flatMap(({ LogicalResourceId, PhysicalResourceId: id }) => {
    const resource = resources[LogicalResourceId];
    return id && resource?.DeletionPolicy?.startsWith('Retain') ? { type: resource.Type, id } : [];
  });
}
