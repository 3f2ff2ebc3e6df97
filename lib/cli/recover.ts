import { Memo } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { accountIdSchema, isAccountId, isMuxed } from '../core/address.ts';
import { assetSchema, onNetwork, XLM } from '../core/asset.ts';
import { PASSPHRASES } from '../core/networks.ts';
import { memoSchema } from '../core/memo.ts';
import { everyTreasury } from '../kinds/pins.ts';
import { describeIssues } from '../core/refusal.ts';
import { systemRuntime as runtime } from '../core/runtime.ts';
import { readTreasury } from '../hosts/settings/pins.ts';
import { createRescuer, startRescue } from '../stellar/recovery/rescue.ts';
import { ACCOUNTS_AT_ONCE, type Line, readAccount } from '../stellar/recovery/sender.ts';
import { lockStep, sweepSteps } from '../stellar/recovery/steps.ts';
import { watchLedger } from '../stellar/watch.ts';
import { CommandError, EXIT } from './exit.ts';
import { inTurn } from './in-turn.ts';
import type { WaitOption, YesOption } from './options.ts';
import { chooseAccounts, connect, readDestination } from './recover-plan.ts';
import { planLines, reportLines, reportOf } from './recover-text.ts';
import { readSecretKey } from './secret-key.ts';
import type { Session } from './session.ts';
import { fields, quoted } from './text.ts';

export interface RecoverOptions extends YesOption, WaitOption {
  to?: string;
  lockOnly?: boolean;
  horizon?: string;
  rpc?: string;
  memo?: string;
  memoType: string;
  asset?: string[];
  merge: boolean;
}

const orderSchema = z.object({
  accounts: z.array(accountIdSchema),
  '--to': z
    .string()
    .refine((text) => isAccountId(text) || isMuxed(text), 'must be a G… or M… address')
    .optional(),
  '--memo': memoSchema.optional(),
  '--asset': z.array(assetSchema.refine((asset) => asset !== XLM, 'must be CODE:ISSUER')).default([]),
});

function checkOrder(
  accounts: string[],
  options: RecoverOptions,
  network: string,
): z.output<typeof orderSchema> {
  const { to, lockOnly = false, memo: value, memoType: type, asset } = options;
  if (lockOnly === (to !== undefined))
    throw new CommandError('Give either --to ADDRESS or --lock-only.', EXIT.usage);
  const memo = value === undefined ? undefined : { type, value };
  const order = onNetwork(network, () =>
    orderSchema.safeParse({ accounts, '--to': to, '--memo': memo, '--asset': asset }),
  );
  if (!order.success) throw new CommandError(describeIssues(order.error), EXIT.usage);
  return order.data;
}

/** The ledger does not say whose an account is, and one recovery key signs for every owner's. */
function assertOneOwner({ host }: Session): void {
  if (everyTreasury({ treasury: readTreasury(host.env) }).length <= 1) return;
  const cure = 'Run with --lock-only first, then give each owner’s accounts with that owner’s --to.';
  throw new CommandError(`TREASURY_ADDRESS names several owners’ treasuries. ${cure}`, EXIT.usage);
}

export async function recover(session: Session, named: string[], options: RecoverOptions): Promise<void> {
  // Once for its form, before anything is asked, and again when the network is known.
  const { '--to': address, '--memo': memo } = checkOrder(named, options, PASSPHRASES.sandbox);
  if (address !== undefined && named.length === 0) assertOneOwner(session);
  const server = await connect(session, options);
  const { ledger, passphrase } = server;
  const keypair = await readSecretKey(session.host, 'PURSER_RECOVERY_SECRET_KEY', 'The recovery key');
  const key = keypair.publicKey();
  const line: Line = {
    ledger,
    watch: watchLedger(ledger, runtime, server.pollMs),
    runtime,
    passphrase,
    key: keypair,
    memo: memo && Memo[memo.type](memo.value),
    assets: checkOrder(named, options, passphrase)['--asset'],
    deadline: Infinity,
  };
  const to = address === undefined ? null : await readDestination(line, address);
  const addresses = named.length > 0 ? named : await server.findAccounts(key);
  const { accounts, skipped } = await chooseAccounts(line, addresses, to);
  session.tell([
    ...fields({
      Network: server.name,
      'Recovery key': key,
      Destination: address ?? 'none: the funds stay where they are',
      Memo: memo && `${memo.type} ${quoted(memo.value)}`,
    }),
    ...accounts.flatMap((account) => planLines(account, key, to)),
    ...skipped.map((skip) => `${skip.address} is left alone: ${skip.why}.`),
  ]);
  if (accounts.length > 0) {
    const then = address === undefined ? '' : ', and move their funds';
    await session.confirm(
      `Lock every other key out of these ${accounts.length} accounts${then}?`,
      options.yes,
    );
  }

  line.deadline = runtime.now() + options.wait * 1000;
  const rescues = accounts.map(startRescue);
  const funders = accounts.filter(({ sponsoring }) => sponsoring > 0).map((account) => account.address);
  const run = createRescuer(line, (account, done) => session.tell(`${account}: ${done}`), funders);
  await inTurn(rescues, ACCOUNTS_AT_ONCE, (rescue) =>
    run(rescue, async (account) => [lockStep(account, key) ?? []].flat()),
  );
  // A funder goes last: it pays the others' fees, and cannot be merged while it holds their reserves.
  for (const isFunder of [false, true]) {
    if (!to) break;
    const turn = rescues.filter((rescue) => funders.includes(rescue.address) === isFunder);
    if (isFunder) for (const rescue of turn) rescue.ledger = Math.max(...rescues.map((each) => each.ledger));
    await inTurn(turn, ACCOUNTS_AT_ONCE, (rescue) =>
      run(rescue, async (account) => {
        const lock = lockStep(account, key);
        if (lock) return [lock];
        to.account = (await readAccount(line, to.account.address, rescue.ledger)) ?? to.account;
        const { baseReserve } = await line.watch.head();
        return sweepSteps(account, to, { baseReserve, merge: options.merge });
      }),
    );
  }

  const reports = rescues.map((rescue) => reportOf(rescue, key, to));
  const lines = reports.flatMap(reportLines);
  session.show(
    { accounts: reports, skipped },
    lines.length > 0 ? lines : ['There is no account to recover.'],
  );
  const refused = named.length > 0 && skipped.some(({ isFault }) => isFault);
  if (refused || reports.some(({ problems }) => problems.length > 0)) {
    session.tell('Not everything is recovered. It is safe to run this again.');
    session.exitCode = rescues.some(({ unfinished }) => unfinished) ? EXIT.unknownOutcome : EXIT.failed;
  }
}
