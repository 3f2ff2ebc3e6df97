import type { Command } from 'commander';
import { CommandError, EXIT } from '../exit.ts';
import type { ApplyOptions } from '../fleet/apply.ts';
import { yesOption } from '../options.ts';
import type { Session } from '../session.ts';

export function addApplyCommand(program: Command, session: Session): void {
  program
    .command('apply')
    .description('make agents, policies, budgets and webhooks match one file')
    .argument('[file]', 'YAML or JSON')
    .option('--check', 'only show the plan, and exit 1 if there is anything to do')
    .option('--keys-out <file>', 'add the new keys to this file, which only you can read')
    .option('--schema', 'print the file’s JSON Schema, for editors')
    .addOption(yesOption())
    .action(async (file: string | undefined, options: ApplyOptions & { schema?: boolean }) => {
      if (options.schema) {
        const schema = (await import('../fleet/schema.ts')).fleetJsonSchema();
        return session.show(schema, JSON.stringify(schema, null, 2).split('\n'));
      }
      if (file === undefined) throw new CommandError('Name the file to apply.', EXIT.usage);
      return (await import('../fleet/apply.ts')).apply(session, file, options);
    });
}
