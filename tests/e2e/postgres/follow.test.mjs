// `dibs follow`: the site's table is authoritative, and the store converges on it.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, runDibs, parseJsonLines, createTempDirectory, runExpectingSuccess } from '../support/dibs.mjs';
import { changeUrl, createDatabase, openSession, runSql } from '../support/postgres.mjs';
import { waitUntil, startServer } from '../support/server.mjs';
import { assertMirrored, FOLLOW_OPTIONS, waitForEmptyQueue, runFollow, createSite, listOwnedNames, postgres, CREATE_USERS } from './site.mjs';

test('existing rows are copied even if they violate the policy', async () => {
  const db = await createSite(`${CREATE_USERS} INSERT INTO users VALUES (1, 'Bob'), (2, 'bob'), (3, 'b.o.b'),
    (4, 'x'), (5, 'admin'), (6, 'two words'), (7, 'Zoë'), (8, NULL), (NULL, 'nobody'), (9, ''),
    (10, repeat('long', 300)), (11, ''' OR 1 --')`);
  const [summary] = parseJsonLines(await runFollow(db, [...FOLLOW_OPTIONS, '--json']));
  assert.deepEqual([summary.added, summary.unstorable], [9, 2]);
  await assertMirrored(db, 'SELECT name, id FROM users WHERE length(name) BETWEEN 1 AND 1024');
  assert.equal(parseJsonLines(await runFollow(db, [...FOLLOW_OPTIONS, '--json']))[0].added, 0);
});

test('every kind of change reaches a running server', async (t) => {
  const db = await createSite();
  await runFollow(db);
  const server = await startServer(t, { db });
  for (const change of [
    "INSERT INTO users VALUES (1, 'alice'), (2, 'bruce'), (3, 'Alice'), (4, NULL), (5, '!')",
    "UPDATE users SET name = 'carol' WHERE id = 4",
    "UPDATE users SET name = 'CAROL' WHERE id = 4",
    "UPDATE users SET name = CASE id WHEN 1 THEN 'bruce' ELSE 'alice' END WHERE id < 3",
    'UPDATE users SET id = 3 - id WHERE id < 3',
    'UPDATE users SET id = id + 1',
    'UPDATE users SET name = NULL WHERE id = 2',
    "INSERT INTO users VALUES (NULL, 'orphan'), (NULL, 'waif')",
    "UPDATE users SET id = 50 WHERE name = 'orphan'",
    "UPDATE users SET id = NULL WHERE name = 'CAROL'",
    "UPDATE users SET name = 'stray' WHERE name = 'waif'",
    "DELETE FROM users WHERE id = 3 OR name = 'stray'",
    "BEGIN; INSERT INTO users VALUES (60, 'undone'); ROLLBACK",
    "BEGIN; TRUNCATE users; INSERT INTO users VALUES (70, 'orphan'); COMMIT",
    "INSERT INTO users SELECT n, 'user' || n FROM generate_series(1000, 4000) n",
    "UPDATE users SET name = 'user' || 5000 - id WHERE id >= 1000",
    'TRUNCATE users',
  ]) {
    await runSql(db, change);
    await assertMirrored(db).catch((error) => assert.fail(`${change}\n${error.message}`));
  }
  assert.deepEqual(await server.verdicts(['user1000', 'undone']), ['taken', 'available']);
  await runExpectingSuccess(['verify', '--db', db]);
});

test('a rename to a name too long to store releases the previous name', async (t) => {
  const db = await createSite('CREATE TABLE users (id text, name text)');
  assert.match((await runFollow(db)).stderr, /no unique index/);
  await startServer(t, { db });
  await runSql(
    db,
    `INSERT INTO users VALUES ('1', 'short'), (repeat('9', 300), 'longowner'), ('', 'noowner');
     UPDATE users SET name = repeat('long', 100000) WHERE id = '1'`,
  );
  await waitForEmptyQueue(db);
  assert.deepEqual(await listOwnedNames(db), ['longowner|', 'noowner|']);
});

test('changes made during the copy or committed out of order are applied', async (t) => {
  const db = await createSite(
    `${CREATE_USERS} INSERT INTO users SELECT n, 'user' || n FROM generate_series(1, 20000) n`,
  );
  await Promise.all([startServer(t, { db }), startServer(t, { db })]);
  let isCopying = true;
  const copy = runFollow(db).finally(() => (isCopying = false));
  for (let n = 1; isCopying; n += 2) {
    await runSql(
      db,
      `UPDATE users SET name = 'moved${n}' WHERE id = ${n}; DELETE FROM users WHERE id = ${n + 1};
       INSERT INTO users VALUES (${100000 + n}, 'user${n}')`,
    );
  }
  await copy;

  const runInOpenTransaction = openSession(t, db);
  await runInOpenTransaction("BEGIN; INSERT INTO users VALUES (-1, 'early')");
  await runSql(db, "INSERT INTO users VALUES (-2, 'later')");
  await waitForEmptyQueue(db);
  await runInOpenTransaction('COMMIT');
  await assertMirrored(db);
});

test('follow overwrites conflicting records, and --stop ends queueing', async () => {
  const db = await createSite(`${CREATE_USERS} INSERT INTO users VALUES (1, 'first'), (2, 'second')`);
  await runFollow(db);
  await runSql(db, "INSERT INTO users VALUES (3, 'queued')");
  await runFollow(db, ['--stop']);
  await assertMirrored(db);

  await runSql(db, "UPDATE users SET name = CASE id WHEN 1 THEN 'renamed' ELSE 'first' END WHERE id < 3");
  await runSql(db, "UPDATE users SET id = 4 WHERE name = 'queued'");
  assert.deepEqual(await runSql(db, 'TABLE dibs.queue'), []);
  await runFollow(db);
  await assertMirrored(db);
});

test('the store converges after random permutations, with or without triggers installed', async () => {
  const db = await createSite();
  // Assigns a random permutation of 30 names to 30 ids.
  const getShuffleSql = (seed) => `SELECT setseed(${seed / 100}); BEGIN; SET CONSTRAINTS ALL DEFERRED;
    INSERT INTO users SELECT n FROM generate_series(1, 30) n WHERE n NOT IN (SELECT id FROM users);
    UPDATE users SET name = 'name' || rank FROM (SELECT id, row_number() OVER (ORDER BY random())
      FROM users) AS shuffled (user_id, rank) WHERE id = user_id; COMMIT`;
  for (let seed = 1; seed <= 6; seed++) {
    await runSql(db, getShuffleSql(seed));
    await runFollow(db);
    await assertMirrored(db);
    if (seed % 3) await runFollow(db, ['--stop']);
  }
});

test('of two rows with an identical name or id, the first keeps it', async () => {
  const db = await createSite(
    `CREATE TABLE users (id int, name text);
     INSERT INTO users VALUES (1, 'twin'), (2, 'twin'), (3, 'main'), (3, 'spare')`,
  );
  for (let run = 0; run < 2; run++) {
    await runFollow(db);
    assert.deepEqual(await listOwnedNames(db), ['main|3', 'spare|', 'twin|1']);
  }
});

test("the site's writes need no privileges, do not wait for the writer lock, and survive a trigger error", async (t) => {
  const db = await createSite(
    `${CREATE_USERS} CREATE ROLE site LOGIN PASSWORD 'site'; GRANT ALL ON users TO site`,
  );
  const siteUrl = changeUrl(db, { username: 'site', password: 'site' });
  await runFollow(db);
  const runAsLockHolder = openSession(t, db);
  await runAsLockHolder('BEGIN; SELECT pg_advisory_xact_lock(1684628083, 1)');
  await runSql(siteUrl, "INSERT INTO users VALUES (1, 'gone'); TRUNCATE users");
  await runSql(siteUrl, "INSERT INTO users VALUES (2, 'plain'); UPDATE users SET bio = 'unqueued'");
  await assert.rejects(runSql(siteUrl, 'TABLE dibs.queue'), /permission denied/);
  assert.deepEqual(await runSql(db, 'SELECT count(*) FROM dibs.queue'), ['3']);
  await runAsLockHolder('COMMIT');

  await runSql(db, 'ALTER TABLE users RENAME name TO handle');
  await runSql(siteUrl, "INSERT INTO users VALUES (3, 'missed')");
  const server = await startServer(t, { db });
  await waitUntil(async () => (await server.send('GET', '/readyz')).status === 503);
  assert.match((await server.stop()).stderr, /may be missing.*dibs follow/);
  await runFollow(db, FOLLOW_OPTIONS.map((option) => (option === 'name' ? 'handle' : option)));
  await assertMirrored(db, 'SELECT handle, id FROM users');

  await runSql(db, 'DROP TABLE dibs.queue');
  await runSql(siteUrl, "INSERT INTO users VALUES (4, 'unheard')");
});

test('follow supports quoted identifiers, partitions and LATIN1', async (t) => {
  const table = '"My App"."User $$ ""List"" %s"';
  const db = await createSite(
    `CREATE SCHEMA "My App";
     CREATE TABLE ${table} ("Id" int, "it's \\ $$name" varchar(40)) PARTITION BY RANGE ("Id");
     CREATE TABLE low PARTITION OF ${table} FOR VALUES FROM (0) TO (10);
     CREATE TABLE high PARTITION OF ${table} FOR VALUES FROM (10) TO (20);
     INSERT INTO ${table} VALUES (1, 'José'), (2, 'mover')`,
    "TEMPLATE template0 ENCODING 'LATIN1'",
  );
  await runFollow(db, ['--table', table, '--column', "it's \\ $$name", '--owner-column', '"Id"']);
  const literalName = 'My App.User $$ "List" %s';
  await runFollow(db, ['--table', literalName, '--column', "it's \\ $$name", '--owner-column', 'Id']);
  assert.deepEqual(await listOwnedNames(db), ['José|1', 'mover|2']);

  await startServer(t, { db });
  await runSql(db, `UPDATE ${table} SET "Id" = 12 WHERE "Id" = 2; INSERT INTO high VALUES (13, 'Renée')`);
  await runSql(db, 'TRUNCATE low');
  await waitForEmptyQueue(db);
  assert.deepEqual(await listOwnedNames(db), ['Renée|13', 'mover|12']);
});

test('an administrator can run the printed SQL for a role that may only read', async () => {
  const db = await createDatabase(postgres.url);
  await runSql(
    db,
    `${CREATE_USERS} INSERT INTO users VALUES (1, 'before'); CREATE ROLE reader LOGIN PASSWORD 'reader';
     GRANT SELECT ON users TO reader; CREATE SCHEMA dibs AUTHORIZATION reader`,
  );
  const readerUrl = changeUrl(db, { username: 'reader', password: 'reader' });
  await runExpectingSuccess(['init', '--db', readerUrl]);
  assertError(await runDibs(['follow', '--db', readerUrl, ...FOLLOW_OPTIONS]), /permission denied/);

  const { stdout } = await runFollow(readerUrl, [...FOLLOW_OPTIONS, '--print-sql']);
  assert.deepEqual(await runSql(db, 'SELECT tgname FROM pg_trigger WHERE NOT tgisinternal'), []);
  await runSql(db, `${stdout} INSERT INTO users VALUES (2, 'between')`);
  await runFollow(readerUrl);
  await assertMirrored(db);

  await runSql(db, (await runFollow(readerUrl, ['--stop', '--print-sql'])).stdout);
  assert.deepEqual(await runSql(db, 'SELECT tgname FROM pg_trigger WHERE NOT tgisinternal'), []);
});

test('an invalid table or column is rejected with its cause', async () => {
  const db = await createSite(`${CREATE_USERS} CREATE TABLE teams (LIKE users); CREATE VIEW seen AS TABLE users`);
  const tryFollow = (table, column = 'name') =>
    runDibs(['follow', '--db', db, '--table', table, '--column', column, '--owner-column', 'id']);
  assertError(await tryFollow('people'), /no table people/);
  assertError(await tryFollow('users; DROP TABLE users'), /no table/);
  assertError(await tryFollow('users', 'nick'), /no column nick/);
  await runSql(db, 'CREATE DOMAIN handle AS varchar(30); ALTER TABLE users ADD raw bytea, ADD h handle');
  assertError(await tryFollow('users', 'raw'), /must be text.* raw is bytea/);
  assertError(await tryFollow('users', 'id'), /must be text.* id is integer/);
  assert.equal((await tryFollow('users', 'h')).status, 0);
  assertError(await tryFollow('seen'), /not a plain or partitioned table/);
  assert.equal((await tryFollow('USERS', 'NAME')).status, 0);
  assertError(await tryFollow('teams'), /already follows users/);
  assertError(await runDibs(['follow', '--db', db, '--table', 'users']), /--column/);
  assertError(await runDibs(['follow', '--db', `${createTempDirectory()}/dibs.db`, ...FOLLOW_OPTIONS]), /PostgreSQL/);
});
