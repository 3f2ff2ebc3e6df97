import { splitAddress } from '../core/address.ts';
import { toStroops } from '../core/amount.ts';
import { sameMemo } from '../core/memo.ts';
import { payeesOf } from './payees.ts';
import { foldName } from '../core/text.ts';
import type { Limits, Payee, Policy, ScopeLimits, WindowLimits } from './schema.ts';
import { sharersOf, WHOLE } from './scopes.ts';

// Whatever cannot be shown to allow no more than before counts as loosening.

/** A rule for every field, so that a field without one does not compile. True means looser. */
type Rules<Whole> = {
  [Field in keyof Required<Whole>]: (was: Whole[Field], is: Whole[Field], wholes: [Whole, Whole]) => boolean;
};

function looserFields<Whole>(rules: Rules<Whole>, was: Whole, is: Whole): (keyof Whole)[] {
  const fields = Object.keys(rules) as (keyof Whole)[];
  return fields.filter((field) => rules[field](was[field], is[field], [was, is]));
}

const loosens = <Whole>(rules: Rules<Whole>, was: Whole, is: Whole): boolean =>
  looserFields(rules, was, is).length > 0;

export const gains = <Item>(was: readonly Item[], is: readonly Item[]): boolean =>
  is.some((item) => !was.includes(item));

/** No amount is no limit. */
const raised = (was: string | undefined, is: string | undefined): boolean =>
  was !== undefined && (is === undefined || toStroops(is) > toStroops(was));

const WINDOW_LIMITS: Rules<WindowLimits> = {
  hourlySpendingLimit: raised,
  dailySpendingLimit: raised,
  weeklySpendingLimit: raised,
  monthlySpendingLimit: raised,
  totalSpendingLimit: raised,
};

/** A payee or a shared budget does not limit an asset that it leaves out. */
const limitsLoosen = (was: ScopeLimits, is: ScopeLimits = {}): boolean =>
  Object.entries(was).some(([asset, limits]) => loosens(WINDOW_LIMITS, limits, is[asset] ?? {}));

const LIMITS: Rules<Limits> = {
  ...WINDOW_LIMITS,
  maxTxAmount: raised,
  approvalThreshold: raised,
  dailyApprovalThreshold: raised,
};

const APPROVALS: Rules<Policy['approvals']> = {
  required: (was, is) => is < was,
  expiresAfterSeconds: (was, is) => is > was,
  forbidSelfApproval: (was, is) => was && !is,
};

const PAYEE: Rules<Payee> = {
  address: (was, is) => was !== is,
  name: (was, is) => is !== undefined && foldName(is) !== foldName(was ?? ''),
  memo: (was, is) => was !== undefined && !sameMemo(was, is),
  trustedUpTo: (was, is = {}) => Object.entries(is).some(([asset, sum]) => raised(was?.[asset] ?? '0', sum)),
  // They bind an account and not an entry, so `payeeLimitsLoosen` judges them.
  limits: () => false,
};

function grouped(payees: Payee[], keyOf: (payee: Payee) => string): Map<string, Payee[]> {
  const groups = new Map<string, Payee[]>();
  for (const payee of payees) {
    const group = groups.get(keyOf(payee));
    if (group) group.push(payee);
    else groups.set(keyOf(payee), [payee]);
  }
  return groups;
}

const memoOf = ({ memo }: Payee): string => (memo ? `${memo.type} ${memo.value}` : '');
const nameOf = ({ name }: Payee): string => foldName(name ?? '');

/** Of the payees at one address, of which there may be thousands. */
function sharersLoosen(was: Payee[], is: Payee[]): boolean {
  // Which entry's waiver a payment draws on depends on the entries beside it.
  if (is.some(({ trustedUpTo }) => trustedUpTo !== undefined)) {
    const differs = (payee: Payee, index: number): boolean => {
      const old = was[index];
      return !old || memoOf(old) !== memoOf(payee) || loosens(PAYEE, old, payee);
    };
    return was.length !== is.length || is.some(differs);
  }
  const [byName, byMemo] = [grouped(was, nameOf), grouped(was, memoOf)];
  // A payment with no memo was denied while several shared the address. Now it would get this one's.
  if (is.length === 1 && was.length > 1 && !byMemo.has('')) return true;
  return is.some((payee) => {
    const named = payee.name === undefined ? undefined : byName.get(nameOf(payee));
    const [old] = named ?? byMemo.get(memoOf(payee)) ?? byMemo.get('') ?? [];
    return !old || loosens(PAYEE, old, payee);
  });
}

function blocker(blocked: readonly string[]): (address: string) => boolean {
  const set = new Set(blocked);
  return (address) => set.has(address) || set.has(splitAddress(address).account);
}

function payeesLoosen(before: Policy, after: Policy): boolean {
  const was = grouped(payeesOf(before), ({ address }) => address);
  const is = grouped(payeesOf(after), ({ address }) => address);
  if ([...is].some(([address, payees]) => sharersLoosen(was.get(address) ?? [], payees))) return true;
  if (after.unknownDestination === 'deny') return false;
  // An address that is no longer listed can be approved with any memo, not only with the one it had pinned.
  const isBlocked = blocker(after.blockedDestinations);
  return [...was].some(
    ([address, payees]) => !is.has(address) && payees.some(({ memo }) => memo) && !isBlocked(address),
  );
}

function payeeLimitsLoosen(before: Policy, after: Policy): boolean {
  return [...sharersOf(before)].some(([account, was]) => {
    if (was.limitedPins.length === 0) return false;
    const is = sharersOf(after).get(account);
    const listedOnly = after.unknownDestination === 'deny';
    if (!is) return !listedOnly && !after.blockedDestinations.includes(account);
    // A payment with this pin counted against each of the account's payees, and now would not.
    if (
      was.limitedPins.some((pin) => pin !== WHOLE) &&
      [...is.byPin.keys()].some((pin) => pin !== WHOLE && !was.byPin.has(pin))
    )
      return true;
    const pinnedOnly = listedOnly && is.payees.every(({ address, memo }) => memo && address === account);
    return was.limitedPins.some((pin) => {
      const unpayable = pinnedOnly && pin !== WHOLE && !is.byPin.has(pin);
      return !unpayable && limitsLoosen(was.byPin.get(pin)?.limits ?? {}, is.byPin.get(pin)?.limits);
    });
  });
}

const CONTRACT: Rules<Policy['allowedContracts'][number]> = {
  contractId: (was, is) => was !== is,
  functions: gains,
};

/** A contract may be listed more than once, so each function is looked for by itself. */
const contractsLoosen = (was: Policy['allowedContracts'], is: Policy['allowedContracts']): boolean =>
  is.some((entry) => {
    const same = was.filter(({ contractId }) => contractId === entry.contractId);
    return entry.functions.some((name) =>
      same.every((old) => loosens(CONTRACT, old, { ...entry, functions: [name] })),
    );
  });

const POLICY: Rules<Policy> = {
  allowedTypes: gains,
  allowedAssets: gains,
  limits: (was, is) =>
    Object.entries(is).some(([asset, limits]) => !was[asset] || loosens(LIMITS, was[asset], limits)),
  allowedDestinations: (_was, _is, wholes) => payeesLoosen(...wholes) || payeeLimitsLoosen(...wholes),
  blockedDestinations: (was, is) => !was.every(blocker(is)),
  unknownDestination: (was, is) => was !== is && is !== 'deny',
  allowedContracts: contractsLoosen,
  approvals: (was, is) => loosens(APPROVALS, was, is),
  dailyFeeLimit: raised,
  haltAfterFailures: (was, is) => (is ?? Infinity) > (was ?? Infinity),
  budgets: (was = [], is = []) => gains(is, was),
};

/** The fields by which `after` may allow more than `before`, or ask less. With none, the change tightens. */
export const loosenedFields = (before: Policy, after: Policy): (keyof Policy)[] =>
  looserFields(POLICY, before, after);

export interface BudgetTerms {
  limits: ScopeLimits;
  parent: string | null;
}

const BUDGET: Rules<BudgetTerms> = {
  limits: limitsLoosen,
  parent: (was, is) => was !== null && was !== is,
};

/** The same for a shared budget. */
export const loosenedTerms = (before: BudgetTerms, after: BudgetTerms): (keyof BudgetTerms)[] =>
  looserFields(BUDGET, before, after);
