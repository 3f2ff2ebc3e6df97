import { type Command, InvalidArgumentError, Option } from 'commander';
import type { CheckOptions } from '../aws/deploy-check.ts';
import type { RetireOptions } from '../aws/retire-keys.ts';
import type { SmokeOptions } from '../aws/smoke-test.ts';
import type { TeardownOptions } from '../aws/teardown.ts';
import { waitOption, yesOption } from '../options.ts';
import type { Session } from '../session.ts';

const AWS_HELP =
  '\nThe account and Region are those that the AWS CLI would use: see AWS_PROFILE and AWS_REGION.';

function deploymentName(text: string): string {
  if (/^[a-z][a-z0-9-]{0,23}$/.test(text)) return text;
  throw new InvalidArgumentError('It must be the "name" in cdk.json.');
}

function addSetting(text: string, settings: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (key) return { ...settings, [key]: value };
  throw new InvalidArgumentError('It must be key=value.');
}

const withLedger = (command: Command): Command =>
  command
    .addOption(new Option('--horizon <url>', 'the ledger server to ask'))
    .addOption(new Option('--rpc <url>', 'or an RPC server'));

const onDeployment = (command: Command): Command =>
  withLedger(command)
    .argument('<name>', 'the deployment’s, as in cdk.json', deploymentName)
    .addOption(yesOption())
    .addHelpText('after', AWS_HELP);

// Each one's code is loaded only when it runs.
export function addDeploymentCommands(program: Command, session: Session): void {
  program
    .command('deploy-check')
    .description('name what a deploy of cdk.json would trip on in this account and Region')
    .option('-c, --context <key=value>', 'a setting, as for cdk deploy', addSetting)
    .addHelpText('after', AWS_HELP)
    .action(async (options: CheckOptions) =>
      (await import('../aws/deploy-check.ts')).deployCheck(session, options),
    );

  withLedger(program.command('smoke-test'))
    .description('prove a new deployment’s signer, and on a test network a first payment')
    .addOption(waitOption(180))
    .action(async (options: SmokeOptions) =>
      (await import('../aws/smoke-test.ts')).smokeTest(session, options),
    );

  onDeployment(program.command('retire-keys'))
    .description('have KMS delete closed agents’ keys in 30 days')
    .action(async (name: string, options: RetireOptions) =>
      (await import('../aws/retire-keys.ts')).retireKeys(session, name, options),
    );

  onDeployment(program.command('teardown'))
    .description('delete a deployment and all that it bills for, unless an account holds funds')
    .option('--abandon-test-funds', 'go on though accounts on a test network hold some')
    .addOption(waitOption(3600))
    .action(async (name: string, options: TeardownOptions) =>
      (await import('../aws/teardown.ts')).teardown(session, name, options),
    );
}
