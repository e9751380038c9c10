// Behavior when PostgreSQL is unresponsive, locked, restored from a dump, or a standby.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { assertError, runDibs, waitForExit, spawnDibs, runExpectingSuccess } from '../support/dibs.mjs';
import { changeUrl, createDatabase, openSession, Postgres, getPostgresProgram, runSql } from '../support/postgres.mjs';
import { startProxy } from '../support/proxy.mjs';
import { assertProblem, waitUntil, startServer } from '../support/server.mjs';

const postgres = await Postgres.createTemporary();

async function createRegistry(server = postgres) {
  const db = await createDatabase(server.url);
  await runExpectingSuccess(['init', '--db', db]);
  return db;
}

async function startWithFilter(t, db) {
  const instance = await startServer(t, { db });
  await waitUntil(async () => (await instance.metrics()).dibs_filter_ready);
  return instance;
}

test('an instance returns errors while packets are dropped, and then recovers', async (t) => {
  const db = await createRegistry();
  const proxy = await startProxy(t, Number(new URL(db).port));
  const proxyUrl = changeUrl(db, { port: proxy.port });
  const instance = await startWithFilter(t, proxyUrl);

  proxy.swallow();
  await runExpectingSuccess(['claim', 'meanwhile', '--owner', '1', '--db', db]);
  await sleep(1100);
  const command = runDibs(['check', 'meanwhile', '--db', proxyUrl]);
  const pendingReplies = [instance.check('meanwhile'), instance.claim('2', 'another')];
  assert.equal((await instance.send('GET', '/healthz')).status, 200);
  for (const reply of await Promise.all(pendingReplies)) assert.equal(reply.status, 503, reply.text);
  assert.equal((await instance.send('GET', '/readyz')).status, 503);
  assertError(await command, /timeout expired/);

  proxy.cut();
  await waitUntil(async () => {
    const verdict = await instance.verdict('meanwhile');
    assert.notEqual(verdict, 'available');
    return verdict === 'taken';
  });
  await waitUntil(async () => (await instance.claim('2', 'another')).status === 201);
  await instance.stop();
});

test('an export times out when packets are dropped during its scan', async (t) => {
  const db = await createDatabase(postgres.url);
  const input = Array.from({ length: 100_000 }, (_, i) => `user${i}\n`).join('');
  await runExpectingSuccess(['import', '-', '--db', db], { input });
  const proxy = await startProxy(t, Number(new URL(db).port));
  const child = spawnDibs(['export', '--db', `${changeUrl(db, { port: proxy.port })}?connect_timeout=2`]);
  await once(child.stdout, 'readable');
  proxy.swallow();
  const completion = waitForExit(child);
  child.stdout.resume();
  assertError(await completion, /did not answer/);
});

test("a write that times out on a table lock fails, and does not commit later", async (t) => {
  const db = await createRegistry();
  await runSql(
    db,
    `CREATE FUNCTION delay_insert() RETURNS trigger LANGUAGE plpgsql
       AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NULL; END';
     CREATE TRIGGER delay_insert BEFORE INSERT ON dibs.names EXECUTE FUNCTION delay_insert()`,
  );
  const instance = await startWithFilter(t, db);
  const runAsAdministrator = openSession(t, db);
  await runAsAdministrator('BEGIN; LOCK TABLE dibs.log IN EXCLUSIVE MODE');
  const rejection = await instance.claim('1', 'robin');
  await runAsAdministrator('ROLLBACK');
  assert.equal((await instance.claim('1', 'robin')).status, 201);
  assertProblem(rejection, 503, /lock timeout/);
});

test('a host that accepts the connection but never responds is skipped for the next', async (t) => {
  const db = await createRegistry();
  const unresponsiveProxy = await startProxy(t, Number(new URL(db).port));
  unresponsiveProxy.swallow();
  const multiHostUrl = `${db.replace('@', `@127.0.0.1:${unresponsiveProxy.port},`)}?connect_timeout=3`;
  await runExpectingSuccess(['claim', 'survivor', '--owner', '1', '--db', multiHostUrl]);
});

test('a restored dump is detected, even at the same log position', async (t) => {
  const db = await createRegistry();
  const dumpSchema = () => execFileSync(getPostgresProgram('pg_dump'), ['--clean', '--schema=dibs', db]);
  const restoreDump = (script) => runSql(db, `BEGIN;\n${script}\nCOMMIT;`);
  const emptyDump = dumpSchema();
  await runExpectingSuccess(['claim', 'restored', '--owner', '1', '--db', db]);
  const dumpWithClaim = dumpSchema();
  await restoreDump(emptyDump);
  await runExpectingSuccess(['claim', 'undone', '--owner', '1', '--db', db]);

  const instance = await startWithFilter(t, db);
  assert.deepEqual(await instance.verdicts(['restored', 'undone']), ['available', 'taken']);
  await restoreDump(dumpWithClaim);
  await sleep(1100);
  assert.deepEqual(await instance.verdicts(['restored', 'undone']), ['taken', 'available']);
  assert.equal((await instance.claim('2', 'undone')).status, 201);
  await runExpectingSuccess(['verify', '--db', db]);
});

test('a standby is rejected', async () => {
  const standby = await Postgres.createTemporary();
  const standbyUrl = await createRegistry(standby);
  standby.restartAsStandby();
  assertError(await runDibs(['check', 'anyone', '--db', standbyUrl]), /standby/);
  assertError(await runDibs(['check', 'anyone', '--db', `${standbyUrl}?target_session_attrs=any`]), /standby/);
});

test('a database without a store is an error, and no schema is created', async () => {
  const db = await createDatabase(postgres.url);
  assertError(await runDibs(['check', 'anyone', '--db', db]), /no dibs store/);
  assert.deepEqual(await runSql(db, "SELECT FROM pg_namespace WHERE nspname = 'dibs'"), []);

  const rejection = await runDibs(['check', 'anyone', '--db', changeUrl(db, { password: 'sesame' })]);
  assertError(rejection, /password authentication failed/);
  assert.doesNotMatch(rejection.stderr, /sesame/);
});

test('a role needs only its own schema, and server notices are not printed', async () => {
  const db = await createDatabase(postgres.url);
  await runSql(
    db,
    `CREATE ROLE unprivileged LOGIN PASSWORD 'unprivileged';
     CREATE SCHEMA dibs AUTHORIZATION unprivileged;
     ALTER ROLE unprivileged SET client_min_messages = debug1;
     ALTER ROLE unprivileged SET default_transaction_isolation = serializable`,
  );
  const unprivilegedUrl = changeUrl(db, { username: 'unprivileged', password: 'unprivileged' });
  await runExpectingSuccess(['init', '--db', unprivilegedUrl]);
  assert.equal((await runExpectingSuccess(['claim', 'humble', '--owner', '1', '--db', unprivilegedUrl])).stderr, '');
});
