import type { Command } from 'commander';
import { withEnvFile } from '../../hosts/settings/env-file.ts';
import { wholeNumber } from '../options.ts';
import type { Session } from '../session.ts';

// Each one's code is loaded only when it runs.
export function addServerCommands(program: Command, session: Session): void {
  program
    .command('dev')
    .description('run every function in one process')
    .action(async () => (await import('../dev.ts')).runDev(withEnvFile('.env', session.host.env)));

  program
    .command('demo')
    .description('show a payment, a denial, an approval and a race for the limit')
    .action(async () => (await import('../demo.ts')).runDemo());

  program
    .command('ledger')
    .description('run the sandbox ledger alone')
    .option('--port <n>', 'port on 127.0.0.1', wholeNumber(0, 65_535), 8000)
    .option('--close-ms <ms>', 'time between ledgers', wholeNumber(10, 30_000), 1000)
    .action(async (options: { port: number; closeMs: number }) =>
      (await import('../ledger.ts')).runLedger(options),
    );

  program
    .command('mcp')
    .description('serve an agent’s MCP tools over standard input and output')
    .action(async () => (await import('../mcp.ts')).runMcp(session));
}
