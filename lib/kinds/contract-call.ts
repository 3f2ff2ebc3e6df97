import * as z from 'zod';
import { authorisedCallSchema, callFields, describeCall, everyCall, withMoves } from './calls.ts';
import { type AgentKind, notes } from './kind.ts';
import { type Leg, legsOfCalls } from './plan.ts';
import { type AssetNamer, describeLeg, quote } from './words.ts';

const MAX_ARGUMENTS_BYTES = 16_384;

const type = z.literal('contract_call');

const request = z
  .strictObject({ type, ...callFields, ...notes })
  .refine(({ args }) => Buffer.byteLength(JSON.stringify(args)) <= MAX_ARGUMENTS_BYTES, {
    path: ['args'],
    error: `must be at most ${MAX_ARGUMENTS_BYTES} bytes as JSON`,
  });

const schema = z.strictObject({ type, ...callFields, authorises: z.array(authorisedCallSchema), ...notes });
export type ContractCallIntent = z.output<typeof schema>;

function describeLegs([first, ...others]: Leg[], name: AssetNamer): string {
  if (!first) return '';
  return `, with ${describeLeg(first, name)}${others.length > 0 ? ` and ${others.length} more` : ''}`;
}

const NO_LEGS = {
  title: ['A contract call'],
  lines: [
    {
      text: 'Purser found no transfer, allowance or burn in it. A contract can still move what it already holds, or has an allowance for.',
    },
  ],
};

export const contractCall = {
  type: 'contract_call',
  name: 'Contract call',
  request,
  schema,
  legsAt: 'strict $.authorises.**.moves',

  resolve: (asked) => ({ ...asked, authorises: [] }),

  /** What a call would authorise is part of the intent, and its hash, before any policy or person judges it. */
  async resolveOnChain(asked, chain) {
    const call = { contractId: asked.contractId, function: asked.function, args: asked.args };
    const tree = (await chain.authorisedBy(call)) ?? [{ ...call, calls: [] }];
    return { ...asked, authorises: withMoves(tree, chain.agentAddress, chain.assets) };
  },

  plan: ({ contractId, function: name, args, authorises }) => ({
    carrier: {
      type: 'contract',
      operation: { type: 'invoke', contractId, function: name, args, authorises },
    },
  }),

  words(intent) {
    const { contractId, authorises } = intent;
    const legs = legsOfCalls(authorises);
    return {
      summary: (name) => `a call to ${contractId}${describeLegs(legs, name)}`,
      approval: [
        `Call: ${contractId} ${quote(describeCall(intent))}`,
        ...everyCall(authorises).map(({ moves, ...call }) =>
          moves
            ? `Authorise: ${moves.kind} ${moves.amount} ${moves.asset} to ${moves.destination}`
            : `Authorise: ${call.contractId} ${quote(describeCall(call))}`,
        ),
      ],
      title: ['Call to ', { as: 'shortAddress', address: contractId }],
      statement: legs.length > 0 ? undefined : NO_LEGS,
    };
  },
} satisfies AgentKind<ContractCallIntent, z.output<typeof request>>;
