// By the schemas in cfn-lint, which a test holds these to.

/** These lack `AWS::Lambda::ResourcePolicy`. */
export const WITHOUT_RESOURCE_POLICIES = [
  'cn-north-1',
  'cn-northwest-1',
  'me-central-1',
  'us-gov-east-1',
  'us-gov-west-1',
];

export const NO_RESOURCE_POLICIES =
  'This Region cannot deny direct invocation of the signer. Choose another, or set denyDirectInvocation to false.';

/** It has `db.t3.micro`. */
export const WITHOUT_T4G_MICRO = 'ca-west-1';
