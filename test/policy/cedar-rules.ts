import { preparsePolicySet, statefulIsAuthorized } from '@cedar-policy/cedar-wasm/nodejs';
import { MuxedAccount } from '@stellar/stellar-sdk/base';

// A Purser policy written as Cedar policies. It shares no code with the engine that it judges.

/** Cedar's numbers arrive as JSON, so amounts must stay below 2^53 stroops. */
function stroops(amount) {
  const [whole, fraction = ''] = amount.split('.');
  return Number(whole + fraction.padEnd(7, '0'));
}

const text = JSON.stringify;
const oneOf = (values, field) => (values.length > 0 ? `${text(values)}.contains(context.${field})` : 'false');
const anyOf = (conditions) => (conditions.length > 0 ? `(${conditions.join(' || ')})` : 'false');
const memoText = (memo) => (memo ? `${memo.type}:${memo.value}` : '');
const accountOf = (address) =>
  address[0] === 'M' ? MuxedAccount.fromAddress(address, '0').baseAccount().accountId() : address;
const PAYMENT = 'context.pays';
const CALL = 'context.type == "contract_call"';
const allIn = (values, field) =>
  values.length > 0 ? `${text(values)}.containsAll(context.${field})` : `context.${field}.isEmpty()`;

function destinationConditions(policy) {
  const payees = policy.allowedDestinations.map((entry) => (entry.address ? entry : { address: entry }));
  const pinned = payees.filter(({ memo }) => memo);
  const blockedCustomers = policy.blockedDestinations
    .filter((address) => address[0] === 'M')
    .map(
      (address) =>
        `(context.destination == ${text(accountOf(address))} && context.memoNumber == ${text(MuxedAccount.fromAddress(address, '0').id())})`,
    );
  const at = ({ address }) => `context.destination == ${text(address)}`;
  const open = oneOf(
    payees.filter(({ memo }) => !memo).map(({ address }) => address),
    'destination',
  );
  const known = anyOf([open, ...pinned.map(at)]);
  const fits = anyOf([
    open,
    ...pinned.map((payee) => `(${at(payee)} && context.memo == ${text(memoText(payee.memo))})`),
  ]);
  const namedWithOtherMemo = pinned
    .filter(({ name }) => name)
    .map(
      (payee) =>
        `(${at(payee)} && context.payee == ${text(payee.name.toLowerCase())} && context.memo != ${text(memoText(payee.memo))})`,
    );
  const refused = anyOf([
    oneOf(policy.blockedDestinations, 'destination'),
    oneOf(policy.blockedDestinations, 'account'),
    ...blockedCustomers,
    ...namedWithOtherMemo,
    policy.unknownDestination === 'deny' ? `!${fits}` : `(${known} && !${fits})`,
  ]);
  return { refused, unknown: policy.unknownDestination === 'deny' ? 'false' : `!${known}` };
}

function callConditions(policy, tokens) {
  const { allowedContracts, allowedDestinations, allowedAssets, blockedDestinations } = policy;
  const named = allowedContracts.flatMap(({ contractId, functions }) =>
    functions.map((name) => `${contractId}.${name}`),
  );
  const known = [
    ...allowedDestinations.filter(({ memo }) => !memo).map((entry) => entry.address ?? entry),
    ...named.map((name) => name.split('.')[0]),
    ...allowedAssets.flatMap((asset) => tokens[asset] ?? []),
  ];
  return {
    unnamed: `!${allIn(named, 'calls')}`,
    blocked: anyOf(
      blockedDestinations.map((address) => `context.argumentAccounts.contains(${text(address)})`),
    ),
    strange: `!${allIn(known, 'othersArguments')}`,
  };
}

/** `result rule` to the condition under which it holds, in order of rank. */
function rulesOf(policy, tokens) {
  const limit = (name, comparison) =>
    `${PAYMENT} && ${anyOf(
      Object.entries(policy.limits)
        .filter(([, limits]) => limits[name] !== undefined)
        .map(
          ([asset, limits]) => `(context.asset == ${text(asset)} && ${comparison} ${stroops(limits[name])})`,
        ),
    )}`;
  const today = 'context.spentToday + context.held + context.amount';
  const { refused, unknown } = destinationConditions(policy);
  const { unnamed, blocked, strange } = callConditions(policy, tokens);
  return {
    'deny kill_switch': 'context.killSwitch',
    'deny agent_status': '!context.agentActive',
    'deny type': `!(${oneOf(policy.allowedTypes, 'type')} && context.capabilities.contains(context.type))`,
    'deny max_amount': limit('maxTxAmount', 'context.amount >'),
    'deny daily_limit': limit('dailySpendingLimit', `${today} >`),
    'deny monthly_limit': limit(
      'monthlySpendingLimit',
      'context.spentThisMonth + context.held + context.amount >',
    ),
    'deny fee_limit': `context.feesSpentToday + 100 > ${stroops(policy.dailyFeeLimit)}`,
    'deny asset': `context.asset != "" && !${oneOf(policy.allowedAssets, 'asset')}`,
    'deny destination': `(${PAYMENT} && ${refused}) || (${CALL} && ${blocked})`,
    'deny contract': `${CALL} && ${unnamed}`,
    'requires_approval approval_threshold': `(${limit('approvalThreshold', 'context.amount >=')}) || (${limit('dailyApprovalThreshold', `${today} >=`)})`,
    'requires_approval destination': `${PAYMENT} && ${unknown}`,
    'requires_approval contract': `${CALL} && ${strange}`,
    'requires_approval untrusted_source': 'context.untrustedSource',
  };
}

const flatten = (calls) => calls.flatMap((call) => [call, ...flatten(call.calls)]);

/** Cedar has no loops, so a call's tree is given as sets. It may hold one transfer. */
export function cedarContext(intent, facts, agentAddress) {
  const calls = intent.type === 'contract_call' ? [intent, ...flatten(intent.authorises)] : [];
  const transfer = calls.find(({ moves }) => moves)?.moves;
  const addresses = text(calls.map(({ args }) => args)).match(/\b[GCM][A-Z2-7]{55,}/g) ?? [];
  const { type, asset = '', amount = '0', destination = '', memo, payee = '' } = { ...intent, ...transfer };
  const numbers = Object.entries(facts).map(([name, value]) => [
    name,
    typeof value === 'bigint' ? Number(value) : value,
  ]);
  return {
    ...Object.fromEntries(numbers),
    type,
    asset,
    amount: stroops(amount),
    destination,
    account: accountOf(destination),
    memo: memoText(memo),
    memoNumber: /^\d+$/.test(memo?.value) ? String(BigInt(memo.value)) : '',
    payee: payee.toLowerCase(),
    pays: destination !== '',
    calls: calls.filter(({ moves }) => !moves).map((call) => `${call.contractId}.${call.function}`),
    argumentAccounts: [...addresses, ...addresses.map(accountOf)],
    othersArguments: addresses.filter((address) => accountOf(address) !== agentAddress),
  };
}

/** Parses the policy once, in place of the one before. Cedar names every rule that forbids; the first in rank decides. */
export function cedarEngine(policy, id = 'policy', tokens = {}) {
  const rules = rulesOf(policy, tokens);
  const ranks = Object.keys(rules);
  const forbids = ranks.map((name) => [
    name,
    `forbid (principal, action, resource) when { ${rules[name]} };`,
  ]);
  const staticPolicies = { allow: 'permit (principal, action, resource);', ...Object.fromEntries(forbids) };
  const parsed = preparsePolicySet(id, { staticPolicies });
  if (parsed.type !== 'success') throw new Error(text(parsed.errors));

  return (context) => {
    const answer = statefulIsAuthorized({
      principal: { type: 'Agent', id: 'agent' },
      action: { type: 'Action', id: 'actAlone' },
      resource: { type: 'Wallet', id: 'wallet' },
      context,
      preparsedPolicySetId: id,
      entities: [],
    });
    // Cedar skips a policy that fails to evaluate, which here would pass for an allowance.
    if (answer.type !== 'success' || answer.response.diagnostics.errors.length > 0)
      throw new Error(text(answer));
    const { decision, diagnostics } = answer.response;
    if (decision === 'allow') return { result: 'allow', rule: null };
    const [result, rule] = ranks.find((name) => diagnostics.reason.includes(name)).split(' ');
    return { result, rule };
  };
}
