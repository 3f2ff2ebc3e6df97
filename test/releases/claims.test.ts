import { Keypair, Transaction } from '@stellar/stellar-sdk/base';
import { expect, onTestFinished, test } from 'vitest';
import { caller } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';
import { keptFile, run } from './kept.ts';

test.skipIf(missingPostgres())(
  'of what owners named under 0.1.0, only what its holder signed for stays theirs',
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const archive = keptFile('0.1.0', 'postgres.tar.xz');
    const dump = await run('tar', ['-xJOf', archive, '--wildcards', '*database.sql'], { maxBuffer: 2 ** 28 });
    await query(postgres.url, dump.stdout);
    const [named] = await query(postgres.url, `select id from agents where signer = 'wallet'`);
    const [signedFor] = await query(
      postgres.url,
      `update agents set signer = 'wallet' where persona is not null returning id`,
    );
    // Its one person has voted. Another owner named their wallet before that.
    const wallet = Keypair.random();
    await query(
      postgres.url,
      `update people set wallet = '${wallet.publicKey()}';
    update approvals set votes = jsonb_set(votes, '{0}', (
      select (votes -> 0) || jsonb_build_object('keyId', id, 'subject', subject) from people join api_keys using (id)))
      where status = 'approved';
    insert into api_keys (id, serial, hash, owner_id, role, subject, agent_ids, created_at) overriding system value
      values ('person_first', 0, 'none', 'globex', 'approver', 'Zoë', '[]', '2020-01-01');
    insert into people (id, wallet) values ('person_first', '${wallet.publicKey()}')`,
    );

    const purser = await startPurser({ env: { DATABASE_URL: postgres.url } });
    onTestFinished(() => purser.stop());
    const withLanes = (await purser.operator.get('/v1/lanes')).body.data.map(({ agentId }) => agentId);
    expect([withLanes.includes(signedFor.id), withLanes.includes(named.id)]).toEqual([true, false]);

    const { body } = await purser.anonymous.get(`/sep10?account=${wallet.publicKey()}`);
    const challenge = new Transaction(body.transaction, body.network_passphrase);
    challenge.sign(wallet);
    const { token } = (await purser.anonymous.post('/sep10', { transaction: challenge.toXdr() })).body;
    expect((await caller(purser.url, token).get('/v1/me')).body.ownerId).toBe('acme');
  },
);
