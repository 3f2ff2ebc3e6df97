import { fileURLToPath } from 'node:url';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { entry } from '../lib/hosts/aws/entry.ts';
import { migrateDatabase } from '../lib/hosts/aws/migration.ts';

const folder = fileURLToPath(new URL('migrations', import.meta.url));

export const handler = entry(async ({ RequestType }: Partial<CloudFormationCustomResourceEvent>) => {
  if (RequestType !== 'Delete') await migrateDatabase(process.env, folder, RequestType === 'Update');
  return {};
});
