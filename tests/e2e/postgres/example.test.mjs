// The Node sign-up example, with and without `dibs follow` on its users table.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';

import { root, runExpectingSuccess } from '../support/dibs.mjs';
import { createDatabase, Postgres, runSql } from '../support/postgres.mjs';
import { waitForServer, waitUntil, startServer, token } from '../support/server.mjs';

const postgres = await Postgres.createTemporary();

async function startSite(t, isFollowed) {
  const db = await createDatabase(postgres.url);
  await runExpectingSuccess(['init', '--db', db]);
  const registry = await startServer(t, { db });
  const env = { DATABASE_URL: db, DIBS_URL: registry.url, DIBS_TOKEN: token, PORT: '0' };
  const example = join(root, 'examples/node-signup/server.mjs');
  const site = await waitForServer(t, spawn(process.execPath, [example], { env }));
  if (isFollowed) {
    await runExpectingSuccess(['follow', '--db', db, '--table=users', '--column=name', '--owner-column=id']);
  }
  const signUp = (name, email) => site.send('POST', '/signup', { json: { name, email } });
  return { db, registry, signUp };
}

for (const isFollowed of [false, true]) {
  const table = isFollowed ? 'a followed table' : 'an unfollowed table';

  test(`with ${table}, exactly one of several concurrent look-alike sign-ups succeeds`, async (t) => {
    const { db, registry, signUp } = await startSite(t, isFollowed);
    const names = ['lotus', 'Lotus', 'Iotus', 'l0tus', 'lo.tus', 'lotus'];
    const replies = await Promise.all(names.map((name, i) => signUp(name, `${i}@example.com`)));
    assert.deepEqual(replies.map(({ status }) => status).sort(), [201, 409, 409, 409, 409, 409]);

    const { id, name } = replies.find(({ status }) => status === 201).json;
    assert.deepEqual(await runSql(db, 'SELECT id, name FROM users'), [`${id}|${name}`]);
    assert.equal((await registry.send('GET', `/v1/owners/${id}`)).json.name, name);
    assert.equal((await signUp('no spaces', 'x@example.com')).status, 422);
  });

  test(`with ${table}, a failed INSERT releases the name immediately`, async (t) => {
    const { db, registry, signUp } = await startSite(t, isFollowed);
    assert.equal((await signUp(' @first', 'same@example.com')).json.name, 'first');
    assert.equal((await signUp('second', 'same@example.com')).status, 409);
    assert.equal(await registry.verdict('second'), 'available');
    assert.deepEqual(await runSql(db, 'SELECT name FROM users'), ['first']);
  });
}

test('a rejected claim rolls back the inserted row', async (t) => {
  const { db, registry, signUp } = await startSite(t, false);
  // The INSERT blocks until table `go` has a row. Meanwhile another owner force-claims the name.
  await runSql(
    db,
    `CREATE TABLE go ();
     CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
       WHILE NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW;
     END $$;
     CREATE TRIGGER pause BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION pause()`,
  );
  const reply = signUp('contested', 'a@example.com');
  await waitUntil(async () => (await registry.verdict('contested')) === 'taken');
  assert.equal((await registry.claim('other', 'contested', { force: true })).status, 201);
  await runSql(db, 'INSERT INTO go DEFAULT VALUES');
  assert.equal((await reply).status, 409);
  assert.deepEqual(await runSql(db, 'SELECT name FROM users'), []);
});
