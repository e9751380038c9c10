// Sharing a site's PostgreSQL: poolers, connection limits, standbys and privileges.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { assertError, runDibs, runExpectingSuccess, spawnDibs } from '../support/dibs.mjs';
import { changeUrl, createDatabase, Postgres, runSql } from '../support/postgres.mjs';
import { startProxy } from '../support/proxy.mjs';
import { startServer, token, waitForServer, waitUntil } from '../support/server.mjs';

const postgres = await Postgres.createTemporary();

async function createRegistry(server = postgres, names = 'batman\n') {
  const db = await createDatabase(server.url);
  await runExpectingSuccess(['import', '-', '--db', db], { input: names });
  return db;
}

test("commands and a server leave no state on another client's pooled backend", async (t) => {
  const database = new URL(await createDatabase(postgres.url)).pathname;
  await runSql(postgres.url, `ALTER DATABASE ${database.slice(1)} SET statement_timeout = '42s'`);
  const db = changeUrl(await postgres.startPgBouncer(1), { pathname: database });
  const readState = () =>
    runSql(db, `SELECT name, setting FROM pg_settings WHERE name <> 'application_name' AND name NOT LIKE 'plpgsql.%' ORDER BY name;
      TABLE pg_prepared_statements; TABLE pg_cursors; SELECT FROM pg_locks WHERE locktype = 'advisory'`);
  const initialState = await readState();
  assert.ok(initialState.includes('statement_timeout|42000'));
  await runExpectingSuccess(['import', '-', '--db', db], { input: 'batman\n' });
  for (const args of [['check', 'robin'], ['claim', 'robin', '--owner', '1'], ['export'], ['verify'], ['stats']]) {
    await runExpectingSuccess([...args, '--db', db]);
    assert.deepEqual(await readState(), initialState, args[0]);
  }
  const server = await startServer(t, { db });
  assert.equal((await server.claim('2', 'joker')).status, 201);
  assert.deepEqual(await server.verdicts(['batman', 'robin', 'joker', 'bane']), ['taken', 'taken', 'taken', 'available']);
  assert.deepEqual(await readState(), initialState);
});

test('with a connection limit of 2, concurrent checks wait and none fails', async (t) => {
  const db = await createDatabase(postgres.url);
  await runSql(db, "CREATE ROLE limited LOGIN PASSWORD 'limited'; CREATE SCHEMA dibs AUTHORIZATION limited");
  const limitedUrl = changeUrl(db, { username: 'limited', password: 'limited' });
  await runExpectingSuccess(['import', '-', '--db', limitedUrl], { input: 'batman\n' });
  await runSql(db, 'ALTER ROLE limited CONNECTION LIMIT 2');
  await waitUntil(async () => !(await runSql(db, "SELECT 1 FROM pg_stat_activity WHERE usename = 'limited'")).length);
  const server = await startServer(t, { db: limitedUrl });
  for (let round = 0; round < 10; round++) {
    const replies = await Promise.all(Array.from({ length: 64 }, () => server.check('batman')));
    assert.deepEqual(new Set(replies.map((reply) => reply.json.verdict)), new Set(['taken']));
  }
});

test('connections that a proxy closes while they are idle fail no request', async (t) => {
  const db = await createRegistry();
  const proxy = await startProxy(t, Number(new URL(db).port));
  const server = await startServer(t, { db: changeUrl(db, { port: proxy.port }) });
  for (let round = 0; round < 5; round++) {
    await Promise.all(Array.from({ length: 32 }, () => server.check('batman')));
    proxy.cut();
    assert.equal(await server.verdict('batman'), 'taken');
    proxy.cut();
    assert.equal((await server.claim(`${round}`, `user${round}`)).status, 201);
  }
});

test('backends that the server terminates while they are idle fail no request', async (t) => {
  const db = await createRegistry();
  const server = await startServer(t, { db });
  const terminateBackends = async () => {
    const pids = await runSql(db, `SELECT pid FROM pg_stat_activity WHERE datname = current_database()
      AND application_name = 'dibs' AND CASE state WHEN 'idle' THEN pg_terminate_backend(pid) END`);
    await waitUntil(async () => !(await runSql(db, `SELECT 1 FROM pg_stat_activity WHERE pid = ANY ('{${pids}}')`)).length);
  };
  for (let round = 0; round < 3; round++) {
    await Promise.all(Array.from({ length: 32 }, () => server.check('batman')));
    await terminateBackends();
    assert.equal(await server.verdict('batman'), 'taken');
    await terminateBackends();
    assert.equal((await server.claim(`${round}`, `user${round}`)).status, 201);
  }
});

test('a retry is not acknowledged while the synchronous standby is absent', async (t) => {
  const primary = await Postgres.createTemporary();
  const db = await createRegistry(primary);
  const server = await startServer(t, { db });
  const setStandby = async (name) => {
    await runSql(db, `ALTER SYSTEM SET synchronous_standby_names = '${name}'; SELECT pg_reload_conf()`);
    await sleep(300);
  };
  const fromSyncRepWaiters = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
  await setStandby('absent');
  for (const attempt of ['first', 'retry']) {
    const reply = server.claim('1', 'robin');
    const isWaiting = waitUntil(async () => (await runSql(db, `SELECT 1 ${fromSyncRepWaiters}`)).length);
    assert.equal(await Promise.race([reply.then(() => 'acknowledged'), isWaiting.then(() => 'waiting')]), 'waiting', attempt);
    await runSql(db, `SELECT pg_terminate_backend(pid) ${fromSyncRepWaiters}`);
    assert.equal((await reply).status, 503);
  }
  await setStandby('');
  assert.equal((await server.claim('1', 'robin')).status, 200);
  await server.stop();
});

test('serve waits for a PostgreSQL that is down, but not for a wrong password', async (t) => {
  const server = await Postgres.createTemporary();
  const db = await createRegistry(server);
  const getServeArgs = (url) => ['serve', '--db', url, '--listen', '127.0.0.1:0'];
  assertError(await runDibs(getServeArgs(changeUrl(db, { password: 'wrong' }))), /authentication failed/);
  server.crash();
  const child = spawnDibs(getServeArgs(db), { env: { DIBS_TOKEN: token } });
  child.stderr.once('data', () => server.start());
  const instance = await waitForServer(t, child);
  assert.equal(await instance.verdict('batman'), 'taken');
  assert.match((await instance.stop()).stderr, /waiting for the store/);
});

test('default privileges give no other role the password hashes, in a new or an old store', async (t) => {
  const db = await createDatabase(postgres.url);
  await runSql(db, 'CREATE ROLE analyst; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO analyst');
  await runExpectingSuccess(['init', '--db', db]);
  const readPrivileges = () => runSql(db, "SELECT has_column_privilege('analyst', 'dibs.accounts', 'password_hash', 'SELECT, UPDATE'), has_table_privilege('analyst', 'dibs.accounts', 'TRIGGER, REFERENCES'), has_table_privilege('analyst', 'dibs.names', 'SELECT')");
  assert.deepEqual(await readPrivileges(), ['f|f|t']);
  await runSql(db, 'GRANT ALL ON dibs.accounts TO analyst');
  await startServer(t, { db });
  assert.deepEqual(await readPrivileges(), ['f|f|t']);
});

test('verify reports an owner with two names', async () => {
  const db = await createRegistry(postgres, 'batman\nrobin\n');
  await runSql(db, "UPDATE dibs.names SET owner = 'twice'");
  const result = await runDibs(['verify', '--db', db]);
  assert.equal(result.status, 1);
  assert.match(result.stdout + result.stderr, /an owner has several names: twice/);
});

test('an instance that follows no table does not poll the queue', async (t) => {
  const db = await createRegistry();
  await runSql(db, 'DROP TABLE dibs.departures');
  const server = await startServer(t, { db });
  await sleep(300);
  assert.equal((await server.stop()).stderr, '');
});

test('an unknown URL parameter is named, unless it may be part of the password', async () => {
  const check = (url) => runDibs(['check', 'x', '--db', url]);
  for (const name of ['pgbouncer', 'pool-size', 'utf8']) {
    assertError(await check(`${postgres.url}?sslmode=disable&${name}=true`), new RegExp(`'${name}'`));
  }
  const result = await check(`postgres://nobody:open?sesame=1@127.0.0.1:${new URL(postgres.url).port}/postgres?schema=public`);
  assertError(result, /'schema'/);
  assert.doesNotMatch(result.stderr, /sesame/);
});
