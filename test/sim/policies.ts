import { policySchema, scopeLimitsSchema } from '../../lib/policy/schema.ts';
import { PAYEES } from './genesis.ts';
import { kindOf, XLM_CONTRACT } from './kinds.ts';
import type { Random } from './random.ts';
import { assetsOf, type Scenario } from './scenario.ts';

export const typesOf = ({ kinds }: Scenario) => [...new Set(kinds.map((name) => kindOf(name).type))].sort();

/** Picks a setting: as a rule its usual value. */
export type Choice = <Value>(usual: Value, ...others: Value[]) => Value;
export const usually: Choice = (usual) => usual;
export const sometimesTight =
  (random: Random): Choice =>
  (usual, ...others) =>
    random.chance(0.25) ? random.pick(others) : usual;

export const sharesBudget = ({ limits }: Scenario) => limits.some(({ scope }) => scope.endsWith('budget'));

/** Those that the scenario sets for this scope, in each of its assets. */
export function limitsFor(scenario: Scenario, scope: Scenario['limits'][number]['scope']) {
  const own = scenario.limits
    .filter((limit) => limit.scope === scope)
    .map(({ window, amount }) => [window, amount]);
  const set = { totalSpendingLimit: '1000', ...Object.fromEntries(own) };
  return scopeLimitsSchema.parse(Object.fromEntries(assetsOf(scenario).map((asset) => [asset, set])));
}

/** Payments are of 1 to 30 units, so each of these limits decides some of them. */
export function policyFor(scenario: Scenario, sometimes: Choice) {
  const assets = assetsOf(scenario);
  const own = limitsFor(scenario, 'agent');
  const payees = PAYEES.map((address) => ({ address, limits: limitsFor(scenario, 'payee') }));
  const limits = () => ({
    maxTxAmount: sometimes('31', '10', '20'),
    dailySpendingLimit: sometimes('500', '25', '40'),
    monthlySpendingLimit: sometimes('1000', '30', '55'),
    approvalThreshold: sometimes(scenario.approvals ? '10' : '100', '5', '21', '100'),
  });
  return policySchema.parse({
    allowedTypes: typesOf(scenario),
    allowedAssets: assets,
    allowedContracts: [{ contractId: XLM_CONTRACT, functions: ['transfer'] }],
    limits: Object.fromEntries(assets.map((asset) => [asset, { ...limits(), ...own[asset] }])),
    allowedDestinations: sometimes(payees, payees.slice(1)),
    budgets: sharesBudget(scenario) ? ['team'] : undefined,
    blockedDestinations: sometimes([], PAYEES.slice(0, 1), PAYEES.slice(1)),
    unknownDestination: sometimes('requires_approval', 'deny'),
    approvals: { required: sometimes(1, 2), expiresAfterSeconds: 30 },
    dailyFeeLimit: sometimes('5', '5', '0.001'),
    haltAfterFailures: sometimes(7, 2),
  });
}
