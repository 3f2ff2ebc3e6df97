import type { Command } from 'commander';
import { memoTypeOption, waitOption, yesOption } from '../options.ts';
import type { RecoverOptions } from '../recover.ts';
import type { Session } from '../session.ts';

const HELP = `
It needs no Purser. The key is PURSER_RECOVERY_SECRET_KEY, or is asked for, or is read from standard input.
It is safe to run again.`;

export function addRecoverCommand(program: Command, session: Session): void {
  program
    .command('recover')
    .description('with the recovery key alone, lock every other key out and move the funds')
    .argument('[accounts...]', 'the default is every account that the key signs for')
    .option('--to <address>', 'where the funds go')
    .option('--lock-only', 'lock the other keys out, and move nothing')
    .option('--horizon <url>', 'the default is HORIZON_URL')
    .option('--rpc <url>', 'the default is STELLAR_RPC_URL; it needs the accounts, and --asset')
    .option('--asset <assets...>', 'the issued assets to look for, as CODE:ISSUER')
    .option('--memo <value>', 'goes with each payment')
    .addOption(memoTypeOption())
    .option('--no-merge', 'keep the accounts open, with their reserves and trustlines')
    .addOption(waitOption(900))
    .addOption(yesOption())
    .addHelpText('after', HELP)
    .action(async (accounts: string[], options: RecoverOptions) =>
      (await import('../recover.ts')).recover(session, accounts, options),
    );
}
