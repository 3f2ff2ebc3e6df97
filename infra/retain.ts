import { CfnDeletionPolicy, CfnResource, RemovalPolicy } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

/** Leaves each construct's own resource in the account when the stack is destroyed. */
export function retain(...constructs: IConstruct[]): void {
  for (const construct of constructs) {
    const resource = construct.node.defaultChild;
    if (!CfnResource.isCfnResource(resource)) throw new Error(`${construct.node.path} has no resource.`);
    resource.applyRemovalPolicy(RemovalPolicy.RETAIN);
  }
}

const resourcesIn = (scope: IConstruct): CfnResource[] =>
  scope.node.findAll().filter((each) => CfnResource.isCfnResource(each));

/**
 * A first deploy that fails takes back what it made, so that the next starts clean. The logs stay, to say why.
 * So does all in `guarded`, whose deletion protection would fail the rollback.
 */
export function retainOnlyOnceCreated(scope: IConstruct, guarded: IConstruct[]): void {
  const kept = new Set(guarded.flatMap(resourcesIn));
  for (const resource of resourcesIn(scope)) {
    if (kept.has(resource) || resource.cfnResourceType === 'AWS::Logs::LogGroup') continue;
    if (resource.cfnOptions.deletionPolicy === CfnDeletionPolicy.RETAIN)
      resource.cfnOptions.deletionPolicy = CfnDeletionPolicy.RETAIN_EXCEPT_ON_CREATE;
  }
}

/** It is made only once all else has been, so a deploy that fails has not made it. */
export function createLast(scope: IConstruct, last: IConstruct): void {
  const resource = last.node.defaultChild as CfnResource;
  for (const other of resourcesIn(scope)) if (other !== resource) resource.addResourceDependency(other);
}
