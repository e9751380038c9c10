// Any gap in a followed table's changes fails /readyz and verify, with a message that gives the remedy.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { runDibs, runExpectingSuccess } from '../support/dibs.mjs';
import { changeUrl, createDatabase, getPostgresProgram, openSession, runSql } from '../support/postgres.mjs';
import { startServer, waitUntil } from '../support/server.mjs';
import { assertMirrored, FOLLOW_OPTIONS, runFollow, createSite, postgres, CREATE_USERS } from './site.mjs';

const waitForReadiness = (server, status) =>
  waitUntil(async () => {
    const reply = await server.send('GET', '/readyz');
    return reply.status === status && (status === 200 || /follow/.test(reply.text)) && reply;
  });

const getDirectUrl = (db) => changeUrl(postgres.directUrl, { pathname: new URL(db).pathname });
const dumpDatabase = (db, ...args) =>
  execFileSync(getPostgresProgram('pg_dump'), [...args, getDirectUrl(db)], { encoding: 'utf8' });
const restoreDump = (db, dump) => runSql(getDirectUrl(db), dump);

async function assertVerifyFails(db, cause) {
  const { status, stdout, stderr } = await runDibs(['verify', '--db', db]);
  assert.equal(status, 1);
  assert.match(stdout + stderr, cause);
}

const failureCases = {
  'a restore of the schema': (db) => runSql(db, `BEGIN; DROP SCHEMA dibs CASCADE;\n${dumpDatabase(db, '--schema=dibs')}\nRESET ALL; COMMIT`),
  'a table swap': (db) => runSql(db, `BEGIN; ALTER TABLE users RENAME TO old_users; CREATE TABLE users AS TABLE old_users; COMMIT`),
  'disabling the triggers': (db) => runSql(db, 'ALTER TABLE users DISABLE TRIGGER USER'),
};

for (const [title, breakFollowing] of Object.entries(failureCases)) {
  test(`${title} fails readiness and verify until the next follow`, async (t) => {
    const db = await createSite(`${CREATE_USERS} INSERT INTO users VALUES (1, 'batman')`);
    await runFollow(db);
    const server = await startServer(t, { db });
    await waitForReadiness(server, 200);
    await breakFollowing(db);
    await runSql(db, "INSERT INTO users VALUES (2, 'robin')");
    await assertVerifyFails(db, /public\.users may be missing.*dibs follow/);
    assert.match((await waitForReadiness(server, 503)).json.detail, /public\.users may be missing.*dibs follow/);
    await runSql(db, 'ALTER TABLE users ENABLE TRIGGER USER');
    assert.equal((await runDibs(['verify', '--db', db])).status, 1);

    await runFollow(db);
    await waitForReadiness(server, 200);
    assert.equal(await server.verdict('robin'), 'taken');
    await runExpectingSuccess(['verify', '--db', db]);
  });
}

for (const selection of ['--schema=dibs', '--table=users']) {
  test(`a restore of ${selection} that leaves the triggers active fails verify until the next follow`, async () => {
    const db = await createSite(`${CREATE_USERS} INSERT INTO users VALUES (1, 'batman')`);
    await runFollow(db);
    const dump = dumpDatabase(db, '--clean', selection);
    await runSql(db, "UPDATE users SET name = 'robin'");
    await runFollow(db);
    // As psql and pg_restore do by default, continue after the trigger function cannot be dropped.
    await restoreDump(db, `\\set ON_ERROR_STOP off\n${dump}`);
    await assertVerifyFails(db, /public\.users may be missing.*restored.*dibs follow/);
    await runFollow(db);
    await assertMirrored(db);
    await runExpectingSuccess(['verify', '--db', db]);
  });
}

test('a restore of the whole database passes verify, and a later partial restore fails readiness', async (t) => {
  const source = await createSite();
  await runFollow(source);
  const db = await createDatabase(postgres.url);
  await restoreDump(db, dumpDatabase(source));
  await runExpectingSuccess(['verify', '--db', db]);
  const server = await startServer(t, { db });
  await runSql(db, "INSERT INTO users VALUES (1, 'batman')");
  await assertMirrored(db);
  await waitForReadiness(server, 200);
  await restoreDump(db, `BEGIN;\n${dumpDatabase(db, '--clean', '--table=users')}\nCOMMIT`);
  assert.match((await waitForReadiness(server, 503)).json.detail, /restored/);
});

test('an interrupted copy fails verify while `dibs follow` runs in another database', async (t) => {
  const db = await createSite();
  await runSql(db, (await runFollow(db, [...FOLLOW_OPTIONS, '--print-sql'])).stdout);
  await openSession(t, postgres.url)('BEGIN; SELECT pg_advisory_xact_lock(1684628083, 3)');
  await assertVerifyFails(db, /copy has not finished/);
});

test('a recorded cause keeps its non-ASCII characters in a LATIN1 database', async (t) => {
  const db = await createSite('CREATE TABLE users (id int, prénom text)', "TEMPLATE template0 ENCODING 'LATIN1'");
  await runFollow(db, ['--table=users', '--column=prénom', '--owner-column=id']);
  await runSql(db, 'ALTER TABLE users RENAME prénom TO name');
  await waitForReadiness(await startServer(t, { db }), 503);
  await assertVerifyFails(db, /no column "prénom"/);
});

test('a server applies what was queued before an administrator removed the triggers', async (t) => {
  const db = await createSite();
  await runFollow(db);
  await runSql(db, "INSERT INTO users VALUES (1, 'batman'), (2, 'robin'); DELETE FROM users WHERE id = 2");
  await runSql(db, (await runFollow(db, ['--stop', '--print-sql'])).stdout);
  const server = await startServer(t, { db });
  await assertMirrored(db);
  await waitUntil(async () => !(await runSql(db, 'TABLE dibs.following')).length);
  await waitForReadiness(server, 200);
});

test('a server upgrades a trigger function that it owns, and does not try to upgrade another', async (t) => {
  const db = await createDatabase(postgres.url);
  await runSql(db, `${CREATE_USERS} CREATE ROLE reader LOGIN PASSWORD 'reader';
    GRANT SELECT ON users TO reader; CREATE SCHEMA dibs AUTHORIZATION reader`);
  const readerUrl = changeUrl(db, { username: 'reader', password: 'reader' });
  await runExpectingSuccess(['init', '--db', readerUrl]);
  const { stdout: script } = await runFollow(readerUrl, [...FOLLOW_OPTIONS, '--print-sql']);
  await runSql(db, script.replace('DECLARE', 'DECLARE -- previous release'));
  await runFollow(readerUrl);
  const isOutdated = async () => (await runSql(db, "SELECT 1 FROM pg_proc WHERE prosrc LIKE '%previous release%'")).length;

  await startServer(t, { db: readerUrl });
  await runSql(db, "INSERT INTO users VALUES (1, 'batman')");
  await assertMirrored(db);
  assert.ok(await isOutdated());
  assert.doesNotMatch(readFileSync(join(postgres.directory, 'log'), 'utf8'), /must be owner/);
  await runSql(db, 'ALTER FUNCTION dibs.queue_change OWNER TO reader');
  await waitUntil(async () => !(await isOutdated()));
});

const setUnicodeVersion = (db, version) =>
  runSql(db, `UPDATE dibs.lists SET value = '${version}' WHERE key = 'unicode_version'; UPDATE dibs.log SET rules_stamp = 7`);

test('a server re-keys a store of an older Unicode version, and applies the queue', async (t) => {
  const db = await createSite(`${CREATE_USERS} INSERT INTO users VALUES (1, 'José')`);
  await runFollow(db);
  await setUnicodeVersion(db, '9.0');
  await runSql(db, "INSERT INTO users VALUES (2, 'Zoë'); INSERT INTO users VALUES (3, 'alfred')");
  const server = await startServer(t, { db });
  await assertMirrored(db);
  assert.equal((await server.send('DELETE', '/v1/owners/1?erase=1')).status, 204);
  await runExpectingSuccess(['verify', '--db', db]);
});

test('a row that blocks the queue fails readiness', async (t) => {
  const db = await createSite();
  await runFollow(db);
  await setUnicodeVersion(db, '99.0');
  await runSql(db, "INSERT INTO users VALUES (2, 'Zoë')");
  const server = await startServer(t, { db });
  assert.match((await waitForReadiness(server, 503)).json.detail, /queue is blocked.*Unicode 99\.0/);
});

test("inserting 2,000 rows uses no transaction id besides the site's own", async () => {
  const db = await createSite();
  await runFollow(db);
  await runSql(db, "INSERT INTO users SELECT n, 'user' || n FROM generate_series(1, 2000) AS n");
  assert.deepEqual(await runSql(db, 'SELECT count(*), count(DISTINCT xmin::text) FROM dibs.queue'), ['2000|1']);
});
