import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { acknowledge } from './acknowledge.ts';

/** A JSON secret whose `field` Secrets Manager fills in, so that the template never holds it. */
export function generatedSecret(
  scope: Construct,
  id: string,
  description: string,
  field: string,
  otherFields: Record<string, string> = {},
): Secret {
  const secret = new Secret(scope, id, {
    description,
    generateSecretString: {
      secretStringTemplate: JSON.stringify(otherFields),
      generateStringKey: field,
      // A change would make each deployed secret anew. RDS's limit of 41 is MySQL's: Aurora PostgreSQL takes 99.
      passwordLength: 48,
      excludePunctuation: true,
    },
  });
  acknowledge(
    secret,
    'SMG4',
    'People hold the API keys, so a schedule would lock them out. A database login changes only together with its role. Stored webhooks need their one key.',
  );
  return secret;
}
