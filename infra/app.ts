import { existsSync, readFileSync } from 'node:fs';
import { App, Stack, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { DeploymentError } from '../lib/hosts/stack/props.ts';
import { Purser } from './purser.ts';
import { parseProps, propsFromContext, refuseMisplaced } from '../lib/hosts/stack/parse-props.ts';

try {
  if (existsSync('cdk.json')) refuseMisplaced(JSON.parse(readFileSync('cdk.json', 'utf8')) as object);
  const app = new App();
  const props = propsFromContext(app.node.getAllContext() as Record<string, unknown>);
  const stack = new Stack(app, `Purser-${parseProps(props).name}`, {
    description: 'Purser: a wallet for AI agents on Stellar',
  });
  // W3005 is a `DependsOn` that a reference already implies. The CDK writes one for every function.
  stack.addMetadata('cfn-lint', { config: { ignore_checks: ['W3005'] } });
  new Purser(stack, 'Purser', props);
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
} catch (error) {
  if (!(error instanceof DeploymentError)) throw error;
  console.error(error.message);
  process.exit(1);
}
