import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { awsTool, missingAwsTool } from '../support/aws-emulator.ts';
import { templateOf } from '../support/aws-props.ts';
import { runTool } from '../support/aws-synth.ts';
import { functionsOf, idOf, resourcesOf } from '../support/aws-template.ts';

const TIME = '2027-01-31T09:30:00Z';
const SERVERS = {
  small: {
    type: 'AWS::RDS::DBInstance',
    id: 'db-ABC123',
    snapshot: { DBSnapshotIdentifier: 'nightly' },
    moment: { SourceDbiResourceId: 'db-ABC123', RestoreTime: TIME },
  },
  production: {
    type: 'AWS::RDS::DBCluster',
    id: 'cluster-ABC123',
    snapshot: { SnapshotIdentifier: 'nightly', EngineVersion: '17.10' },
    moment: { SourceDbClusterResourceId: 'cluster-ABC123', RestoreToTime: TIME },
  },
};
const INHERITED =
  /SnapshotIdentifier|^Source|^Restore|^(EngineVersion|AllocatedStorage|StorageEncrypted|MasterUsername|DBName)$/;

const templates = {};
beforeAll(() => {
  for (const [size, { id, snapshot }] of Object.entries(SERVERS)) {
    const held = { size, hold: true };
    templates[size] = {
      live: templateOf({ size }),
      held: templateOf(held),
      snapshot: templateOf({ ...held, databaseSnapshot: 'nightly', databaseVersion: snapshot.EngineVersion }),
      moment: templateOf({ ...held, databaseRestoreFrom: id, databaseRestoreTime: TIME }),
    };
  }
});

describe.each(Object.keys(SERVERS))('restoring size %s', (size) => {
  const serverOf = (stage) => resourcesOf(templates[size][stage], SERVERS[size].type)[0];

  test('the hold reaches four functions, and asks nothing of a database that may be down', () => {
    const { live, held } = templates[size];
    const changed = Object.keys(held.Resources).filter(
      (id) => JSON.stringify(held.Resources[id]) !== JSON.stringify(live.Resources[id]),
    );
    const functions = ['api', 'migrate', 'pipeline', 'sweeper'].map((name) => functionsOf(held)[name]);
    expect(changed.toSorted()).toEqual(functions.map(({ id }) => id));
    for (const fn of functions) expect(fn.Environment.Variables.HOLD).toBe('true');
    expect(JSON.stringify(live)).not.toContain('HOLD');
  });

  test.each(['snapshot', 'moment'])(
    'a %s makes a new server, which the functions and migrate turn to',
    (stage) => {
      const template = templates[size][stage];
      const server = serverOf(stage);
      const stated = Object.entries(server.Properties).filter(([name]) => INHERITED.test(name));
      expect(Object.fromEntries(stated)).toEqual(SERVERS[size][stage]);
      expect(server).toMatchObject({ DeletionPolicy: 'RetainExceptOnCreate', UpdateReplacePolicy: 'Retain' });
      expect(new Set(['live', 'snapshot', 'moment'].map((each) => serverOf(each).id)).size).toBe(3);
      expect(idOf(resourcesOf(template, 'Custom::PurserMigration')[0].Host)).toBe(server.id);
      expect(JSON.stringify(template)).not.toContain(`"${serverOf('live').id}"`);
    },
  );

  test('the outputs give the id that a point in time needs', () => {
    const [, { Value }] = Object.entries(templates[size].live.Outputs).find(([id]) =>
      id.includes('DatabaseId'),
    );
    expect(Value['Fn::GetAtt']).toEqual([serverOf('live').id, expect.stringMatching(/ResourceId$/)]);
  });
});

test.skipIf(missingAwsTool('cfn-lint'))(
  'cfn-lint has nothing to say of a restore',
  async () => {
    const folder = mkdtempSync(join(tmpdir(), 'purser-restore-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const files = Object.entries(templates).flatMap(([size, stages]) =>
      ['snapshot', 'moment'].map((stage) => {
        const file = join(folder, `${size}-${stage}.json`);
        writeFileSync(file, JSON.stringify(stages[stage]));
        return file;
      }),
    );
    const { stdout } = await runTool(awsTool('cfn-lint'), ['-i', 'W3005', '-t', ...files]).catch((error) => {
      throw new Error(error.stdout + error.stderr);
    });
    expect(stdout).toBe('');
  },
  180_000,
);
