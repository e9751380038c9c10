// `dibs follow` releases a name only when no row has it. The cool-down is 0, so a wrong release shows.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { runDibs, runExpectingSuccess } from '../support/dibs.mjs';
import { openSession, runSql } from '../support/postgres.mjs';
import { waitUntil, startServer } from '../support/server.mjs';
import { waitForEmptyQueue, runFollow, createSite, listOwnedNames, CREATE_USERS } from './site.mjs';

const CREATE_USERS_WITHOUT_INDEXES = 'CREATE TABLE users (id int, name text);';

async function createFollowedSite(script, options) {
  const db = await createSite(script, options);
  await runExpectingSuccess(['policy', 'set', 'cooldown=0', '--db', db]);
  await runFollow(db);
  return db;
}

const waitForBlockedLock = (db) =>
  waitUntil(async () => (await runSql(db, 'SELECT pid FROM pg_locks WHERE NOT granted')).length);

async function assertSameNames(db, message) {
  await waitForEmptyQueue(db);
  const names = (await listOwnedNames(db)).map((pair) => pair.split('|')[0]);
  const rows = await runSql(db, 'SELECT DISTINCT name FROM users WHERE name IS NOT NULL');
  assert.deepEqual(names.sort(), rows.sort(), message);
}

test('a name stays taken while any row has it, and is assigned to the owner in that row', async (t) => {
  const db = await createFollowedSite(`${CREATE_USERS_WITHOUT_INDEXES} INSERT INTO users VALUES (1, 'twin'), (2, 'twin')`);
  await startServer(t, { db });
  for (const [change, expected] of [
    ['DELETE FROM users WHERE id = 1', ['twin|2']],
    ["INSERT INTO users VALUES (3, 'twin'); UPDATE users SET name = 'solo' WHERE id = 3", ['solo|3', 'twin|2']],
    ["INSERT INTO users VALUES (3, 'spare')", ['solo|', 'spare|3', 'twin|2']],
    ['DELETE FROM users WHERE id = 3', ['twin|2']],
    ["TRUNCATE users; INSERT INTO users VALUES (NULL, 'left'), (NULL, 'right')", ['left|', 'right|']],
    ["UPDATE users SET name = CASE name WHEN 'left' THEN 'right' ELSE 'left' END", ['left|', 'right|']],
    ["INSERT INTO users VALUES (NULL, 'left'); DELETE FROM users WHERE name = 'right'", ['left|']],
    ['DELETE FROM users WHERE ctid = (SELECT min(ctid) FROM users)', ['left|']],
    ['DELETE FROM users', []],
  ]) {
    await runSql(db, change);
    await waitForEmptyQueue(db);
    assert.deepEqual(await listOwnedNames(db), expected, change);
  }
});

test('random changes among few names and ids leave exactly the names in the table', async (t) => {
  const db = await createFollowedSite(CREATE_USERS_WITHOUT_INDEXES);
  await Promise.all([startServer(t, { db }), startServer(t, { db })]);
  const id = 'nullif(floor(random() * 8), 0)';
  const name = "(ARRAY['ann', 'Ann', 'bob', 'cat', 'dan', 'eve', 'Zoë', 'fay'])[floor(random() * 9)]";
  const randomChanges = `INSERT INTO users SELECT ${id}, ${name} FROM generate_series(1, 3);
    UPDATE users SET name = ${name} WHERE random() < 0.3;
    UPDATE users SET id = ${id} WHERE random() < 0.3;
    DELETE FROM users WHERE random() < 0.3;`;
  for (let seed = 1; seed <= 25; seed++) {
    await runSql(db, `SELECT setseed(${seed / 100}); ${randomChanges.repeat(1 + (seed % 3))}`);
    if (seed % 5 === 0) await runFollow(db);
    await assertSameNames(db, `seed ${seed}`);
  }
  await runExpectingSuccess(['verify', '--db', db]);
});

test('no name is ever available while one large UPDATE swaps all of them', async (t) => {
  const db = await createFollowedSite(
    `${CREATE_USERS} INSERT INTO users SELECT n, 'user' || n FROM generate_series(1, 1500) n`,
  );
  const server = await startServer(t, { db });
  const names = await runSql(db, 'SELECT name FROM users');
  await runSql(db, "UPDATE users SET name = 'user' || 1501 - id");
  let isDraining = true;
  const completion = waitForEmptyQueue(db).finally(() => (isDraining = false));
  while (isDraining) assert.deepEqual(new Set(await server.verdicts(names)), new Set(['taken']));
  await completion;
});

test('a second copy keeps a name that moved from its owner to a row with no id', async () => {
  const db = await createFollowedSite(`${CREATE_USERS} INSERT INTO users VALUES (1, 'passed')`);
  await runFollow(db, ['--stop']);
  await runSql(db, "UPDATE users SET name = 'fresh'; INSERT INTO users VALUES (NULL, 'passed')");
  await runFollow(db);
  assert.deepEqual(await listOwnedNames(db), ['fresh|1', 'passed|']);
});

test('a previous name cools down for its owner, unless only its case changed', async () => {
  const db = await createSite(`${CREATE_USERS} INSERT INTO users VALUES (1, 'before'), (2, 'gone'), (3, 'caps')`);
  await runFollow(db);
  await runSql(db, "UPDATE users SET name = 'after' WHERE id = 1; DELETE FROM users WHERE id = 2");
  await runSql(db, "UPDATE users SET name = 'CAPS' WHERE id = 3");
  await runFollow(db, ['--stop']);
  const { lines } = await runExpectingSuccess(['export', '--db', db]);
  const cooling = lines.map((line) => JSON.parse(line)).filter(({ state }) => state === 'cooling');
  assert.deepEqual(cooling.map(({ name, owner }) => `${name}|${owner}`), ['before|1', 'gone|2']);
});

test('while the table is locked or dropped, its names stay taken and claims succeed', async (t) => {
  const db = await createFollowedSite(`${CREATE_USERS} INSERT INTO users VALUES (1, 'first'), (2, 'second')`);
  await runSql(db, 'DELETE FROM users WHERE id = 1');
  const runMigration = openSession(t, db);
  await runMigration('BEGIN; LOCK users');
  const server = await startServer(t, { db });
  await waitForBlockedLock(db);
  assert.equal((await server.claim('3', 'third')).status, 201);
  assert.equal(await server.verdict('first'), 'taken');
  await runMigration('COMMIT');
  await waitUntil(async () => (await server.verdict('first')) === 'available');
  await server.stop();

  await runSql(db, 'DELETE FROM users; DROP TABLE users');
  await runFollow(db, ['--stop']);
  await waitForEmptyQueue(db);
  assert.deepEqual((await runDibs(['check', 'second', '--db', db])).lines, ['second\ttaken']);
});

test('a migration that rewrites the table does not make it look empty', async (t) => {
  const db = await createFollowedSite(`${CREATE_USERS_WITHOUT_INDEXES} INSERT INTO users VALUES (1, 'twin'), (2, 'twin')`);
  const runMigration = openSession(t, db);
  await runSql(db, 'DELETE FROM users WHERE id = 1');
  await runMigration('BEGIN; ALTER TABLE users ADD luck float DEFAULT random()');
  await startServer(t, { db });
  await waitForBlockedLock(db);
  await runMigration('COMMIT');
  await assertSameNames(db);
});

for (const [type, key] of [
  ['varchar(30)', 'name'],
  ['text COLLATE unicode_case', 'lower(name)'],
  ['citext', 'name'],
  ['char(30)', 'name'],
]) {
  test(`a column of ${type} is queried through its index on ${key}`, async () => {
    const db = await createFollowedSite(
      `CREATE EXTENSION citext; CREATE COLLATION unicode_case (locale = 'C.UTF-8');
       CREATE TABLE users (id int, name ${type});
       INSERT INTO users SELECT n, 'Émile' || n FROM generate_series(1, 10000) n;
       CREATE INDEX by_name ON users (${key}); ANALYZE users`,
    );
    const [query] = await runSql(db, 'SELECT departures_query FROM dibs.following');
    assert.match((await runSql(db, `EXPLAIN ${query}`)).join('\n'), /Scan (using|on) by_name/);
    await runSql(db, "INSERT INTO users VALUES (0, 'Émile1'); DELETE FROM users WHERE id IN (0, 2)");
    await runFollow(db, ['--stop']);
    const { lines } = await runDibs(['lookup', '--owner', '1', '--db', db]);
    assert.deepEqual(lines, ['Émile1\t1']);
    assert.equal((await runDibs(['lookup', '--owner', '2', '--db', db])).status, 1);
  });
}

test("a name that the database's encoding cannot represent is released", async () => {
  const db = await createFollowedSite(CREATE_USERS, "TEMPLATE template0 ENCODING 'LATIN1'");
  await runExpectingSuccess(['claim', 'борис', '--owner', '1', '--force', '--db', db]);
  await runSql(db, "INSERT INTO users VALUES (1, 'José'), (NULL, 'Noël'), (NULL, 'Zoë')");
  await runSql(db, "UPDATE users SET name = CASE name WHEN 'Zoë' THEN 'Noël' ELSE 'Zoë' END WHERE id IS NULL");
  await runFollow(db, ['--stop']);
  await assertSameNames(db);
});
