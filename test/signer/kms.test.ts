import { execFile } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import {
  CreateAliasCommand,
  CreateKeyCommand,
  DisableKeyCommand,
  EnableKeyCommand,
  ScheduleKeyDeletionCommand,
} from '@aws-sdk/client-kms';
import { Account, Keypair, Networks, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { createLogger } from '../../lib/core/log.ts';
import { createKmsKeyring } from '../../lib/signer/kms-keyring.ts';
import { createKmsClient } from '../../lib/signer/kms.ts';
import { SignerRefusal } from '../../lib/signer/signer.ts';
import { ACCOUNT, awsTool, missingAwsTool, startEmulator, useEndpoint } from '../support/aws-emulator.ts';
import { awsError, startAwsProxy } from '../support/aws-proxy.ts';

const ROLE = `arn:aws:iam::${ACCOUNT}:role/signer`;

/** Prints the actions that a key policy allows a role, given what the role's own policy says of them. */
const JUDGE = `
import sys
from ministack.core.iam_evaluator import EvalContext, EvalResult, combine_resource_policy
policy, role, own, *actions = sys.argv[1:]
for action in actions:
    request = EvalContext(role, "AssumedRole", "${ACCOUNT}", "kms:" + action, "arn:aws:kms:us-east-1:${ACCOUNT}:key/k", "us-east-1")
    if combine_resource_policy(EvalResult(own), request, policy, "${ACCOUNT}", required=True).decision == "Allow":
        print(action)
`;

describe.skipIf(missingAwsTool('ministack'))('keys in KMS', () => {
  let emulator, proxy, client, logged, owner, alias;

  beforeAll(async () => {
    emulator = await startEmulator();
    proxy = await startAwsProxy(emulator.endpoint);
    useEndpoint(proxy.endpoint);
    client = createKmsClient();
  });
  afterAll(async () => {
    proxy?.stop();
    await emulator?.stop();
  });
  beforeEach(() => {
    proxy.reset();
    logged = [];
    owner = { kind: 'managed', agentId: randomUUID() };
    alias = `alias/purser/main/agent/${owner.agentId}`;
  });

  /** Each one is another process. */
  const keyring = (deployment = 'main') =>
    createKmsKeyring({
      client,
      deployment,
      signerRoleArn: ROLE,
      networkPassphrase: Networks.TESTNET,
      runtime: { sleep: async () => {} },
      log: createLogger((line) => logged.push(JSON.parse(line))),
    });

  const transactionOf = (signer, networkPassphrase = Networks.TESTNET) =>
    new TransactionBuilder(new Account(signer.getAccountId(), '1'), { fee: '100', networkPassphrase })
      .addOperation(Operation.bumpSequence({ bumpTo: '5' }))
      .setTimeout(60)
      .build();

  const failureOf = (promise) =>
    promise.then(
      () => expect.unreachable(),
      (error) => error,
    );

  test('a signature verifies for the address, with the SDK as the judge', async () => {
    await keyring().create(owner);
    const signer = await keyring().open(owner);
    const signed = await signer.sign(transactionOf(signer));
    const publicKey = Keypair.fromPublicKey(signer.getAccountId());
    expect(signed.signatures).toHaveLength(1);
    expect(publicKey.verify(signed.hash(), signed.signatures[0].signature.toBytes())).toBe(true);
    expect(proxy.calls.at(-1).input).toMatchObject({
      MessageType: 'RAW',
      SigningAlgorithm: 'ED25519_SHA_512',
    });
  });

  test('making a key again, or ten times at once, makes one key', async () => {
    const first = keyring();
    const signers = await Promise.all(Array.from({ length: 10 }, () => first.create(owner)));
    signers.push(await keyring().create(owner));
    expect(new Set(signers.map((signer) => signer.getAccountId())).size).toBe(1);
    expect(proxy.count('CreateKey')).toBe(1);
  });

  test('the owner is written down before a key is made, and never for a key that exists', async () => {
    await failureOf(keyring().create(owner, () => Promise.reject(new Error('The memory is down.'))));
    const keysAtEachCall = [];
    const beforeMaking = async () => void keysAtEachCall.push(proxy.count('CreateKey'));
    await keyring().create(owner, beforeMaking);
    await keyring().create(owner, beforeMaking);
    expect([keysAtEachCall, proxy.count('CreateKey')]).toEqual([[0], 1]);
  });

  test('of two racing processes the alias picks one, and the spare key is reported', async () => {
    let bothAsked;
    const gate = new Promise((resolve) => (bothAsked = resolve));
    proxy.intercept = async (call, forward) => {
      if (proxy.count('CreateKey') === 2) bothAsked();
      if (call.action === 'CreateKey') await gate;
      return forward();
    };
    const [a, b] = await Promise.all([keyring().create(owner), keyring().create(owner)]);
    expect(a.getAccountId()).toBe(b.getAccountId());
    expect(logged).toMatchObject([{ event: 'kms_key_unused', alias }]);
    expect(logged[0].keyArn).not.toBe(a.keyArn);
  });

  test('an alias that was made but not acknowledged keeps its key', async () => {
    proxy.intercept = async (call, forward) => {
      const reply = await forward();
      return call.action === 'CreateAlias' && reply.status === 200 ? { status: 500, body: {} } : reply;
    };
    await keyring().create(owner);
    expect([proxy.count('CreateKey'), proxy.count('CreateAlias'), logged]).toEqual([1, 2, []]);
  });

  test.each(['AccessDeniedException', 'NotFoundException', 'KMSInvalidStateException'])(
    '%s on naming a new key means try again, and the next attempt names the same key',
    async (type) => {
      const ring = keyring();
      proxy.fail('CreateAlias', type);
      expect(await failureOf(ring.create(owner))).not.toBeInstanceOf(SignerRefusal);
      proxy.fail('CreateAlias', type, 2);
      await ring.create(owner);
      expect(proxy.count('CreateKey')).toBe(1);
    },
  );

  test('a new alias that is slow to appear is waited for', async () => {
    const made = await keyring().create(owner);
    proxy.fail('GetPublicKey', 'NotFoundException', 3);
    expect((await keyring().open(owner)).getAccountId()).toBe(made.getAccountId());
  });

  test('a new alias that stays hidden is no refusal', async () => {
    proxy.fail('GetPublicKey', 'NotFoundException');
    expect(await failureOf(keyring().create(owner))).not.toBeInstanceOf(SignerRefusal);
  });

  test('no agent id names the channel key, and deployments share no key', async () => {
    const signers = [
      await keyring().create({ kind: 'channels' }),
      await keyring().create({ kind: 'managed', agentId: 'channels' }),
      await keyring('other').create({ kind: 'channels' }),
      await keyring('other').create({ kind: 'managed', agentId: 'channels' }),
    ];
    expect(new Set(signers.map((signer) => signer.getAccountId())).size).toBe(4);
  });

  test('opening never makes a key, and an alias that is slow to spread fails no payment', async () => {
    const ring = keyring();
    const failure = await failureOf(ring.open(owner));
    expect([failure instanceof SignerRefusal, failure.message]).toEqual([
      false,
      expect.stringContaining(alias),
    ]);
    expect(proxy.count('CreateKey')).toBe(0);
    const made = await ring.create(owner);
    proxy.fail('GetPublicKey', 'NotFoundException');
    expect(await ring.open(owner)).toBe(made);
  });

  test('the testnet key is refused without a call to KMS', async () => {
    const testnet = { ...owner, kind: 'testnet' };
    await expect(keyring().create(testnet)).rejects.toBeInstanceOf(SignerRefusal);
    await expect(keyring().open(testnet)).rejects.toBeInstanceOf(SignerRefusal);
    expect(proxy.calls).toEqual([]);
  });

  test('throttling is retried', async () => {
    const signer = await keyring().create(owner);
    proxy.fail('Sign', 'ThrottlingException', 1);
    expect((await signer.sign(transactionOf(signer))).signatures).toHaveLength(1);
    expect(proxy.count('Sign')).toBe(2);
  });

  test('denied access means try again', async () => {
    const signer = await keyring().create(owner);
    proxy.intercept = () => awsError('AccessDeniedException');
    expect((await failureOf(signer.sign(transactionOf(signer)))).name).toBe('AccessDeniedException');
    expect((await failureOf(keyring().open(owner))).name).toBe('AccessDeniedException');
    expect((await failureOf(keyring().create(owner))).name).toBe('AccessDeniedException');
    expect(proxy.count('CreateKey')).toBe(1);
  });

  test('a disabled or doomed key is a refusal that names it, until it is enabled', async () => {
    const signer = await keyring().create(owner);
    const refusal = { code: 'key_disabled', message: expect.stringContaining(alias) };
    await client.send(new DisableKeyCommand({ KeyId: signer.keyArn }));
    await expect(signer.sign(transactionOf(signer))).rejects.toMatchObject(refusal);
    await client.send(new EnableKeyCommand({ KeyId: signer.keyArn }));
    await signer.sign(transactionOf(signer));
    await client.send(new ScheduleKeyDeletionCommand({ KeyId: signer.keyArn }));
    await expect(signer.sign(transactionOf(signer))).rejects.toMatchObject(refusal);
    // AWS also withholds a disabled key's public half; the emulator does not.
    proxy.fail('GetPublicKey', 'DisabledException');
    await expect(keyring().open(owner)).rejects.toMatchObject(refusal);
    await expect(keyring().create(owner)).rejects.toMatchObject(refusal);
  });

  test('a signature that does not verify never leaves', async () => {
    const signer = await keyring().create(owner);
    proxy.intercept = () => ({ status: 200, body: { Signature: randomBytes(64).toString('base64') } });
    const transaction = transactionOf(signer);
    await expect(signer.sign(transaction)).rejects.toThrow('does not verify');
    expect(transaction.signatures).toEqual([]);
  });

  test('another network and another kind of key are refused', async () => {
    const signer = await keyring().create({ kind: 'channels' });
    await expect(signer.sign(transactionOf(signer, Networks.PUBLIC))).rejects.toBeInstanceOf(SignerRefusal);
    const key = await client.send(
      new CreateKeyCommand({ KeySpec: 'ECC_NIST_P256', KeyUsage: 'SIGN_VERIFY' }),
    );
    await client.send(new CreateAliasCommand({ AliasName: alias, TargetKeyId: key.KeyMetadata.Arn }));
    await expect(keyring().open(owner)).rejects.toMatchObject({ code: 'key_unsuitable' });
  });

  test("by the emulator's IAM engine, a key's policy lets the signer alone sign and the account administer", async () => {
    await keyring().create(owner);
    const { Policy } = proxy.calls.find((call) => call.action === 'CreateKey').input;
    const actions = [
      'Sign',
      'GetPublicKey',
      'CreateAlias',
      'CreateGrant',
      'UpdateAlias',
      'ScheduleKeyDeletion',
      'DisableKey',
      'PutKeyPolicy',
    ];
    const allowed = async (role, ownPolicySays) => {
      const { stdout } = await promisify(execFile)(awsTool('python'), [
        '-c',
        JUDGE,
        Policy,
        role,
        ownPolicySays,
        ...actions,
      ]);
      return stdout.split(/\s+/).filter(Boolean);
    };
    expect(await allowed(ROLE, 'ImplicitDeny')).toEqual(['Sign', 'GetPublicKey', 'CreateAlias']);
    expect(await allowed(`${ROLE}-admin`, 'Allow')).toEqual([
      'GetPublicKey',
      'CreateAlias',
      'DisableKey',
      'PutKeyPolicy',
    ]);
    expect(await allowed(`${ROLE}-nobody`, 'ImplicitDeny')).toEqual([]);
    // A role named as a principal would not survive being deleted and made again.
    expect(JSON.parse(Policy).Statement.map(({ Principal }) => Principal.AWS)).not.toContain(ROLE);
  });
});
