// Whatever a released version stored opens with nothing lost. See create-fixtures.mjs.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';

import { createTempFile, parseJsonLines, runDibs, runExpectingSuccess } from '../support/dibs.mjs';
import { createDatabase, Postgres, runSql } from '../support/postgres.mjs';
import { startRedis } from '../support/redis.mjs';
import { startServer, waitUntil } from '../support/server.mjs';
import { account, filterKeys, followedNames, importedNames, ownerlessNames, queuedName } from './contents.mjs';

const readFixture = (name) => readFileSync(new URL(`0.1/${name}`, import.meta.url));
const createSqliteStore = () => createTempFile(gunzipSync(readFixture('sqlite.db.gz')), 'dibs.db');
const run = (db, ...args) => runExpectingSuccess([...args, '--db', db]);
const postgres = await Postgres.createTemporary();

const ownedNames = { ...importedNames, renamed: 'Émile', latest: 'latest' };
const expectedVerdicts = {
  taken: [...Object.values(ownedNames), 'legacy', 'İstanbul', account.name, 'BAT.MAN', 'İnci', 'İlkay', 'departed'],
  similar: ['batman', 'Iegacy'],
  reserved: ['acme_help', 'mascot', 'müdür', 'admin'],
  invalid: ['abc'],
  available: ['unclaimed', 'Zoëlle'],
};
/** Spellings that 0.1 distinguished from a stored name. */
const equivalentNames = ['ipek', 'istanbul', 'inci', 'ilkay', 'irmak', 'taro', 'علیرضا', 'ΩΜΕΓΑ'];

async function assertVerdicts(readVerdicts) {
  // `Zoë` is stored, but is shorter than min_length.
  const expected = Object.entries(expectedVerdicts).flatMap(([verdict, names]) => names.filter((name) => name !== 'Zoë').map((name) => [name, verdict]));
  const verdicts = await readVerdicts(expected.map(([name]) => name));
  assert.deepEqual(expected.map(([name], index) => [name, verdicts[index]]), expected);
}

async function assertEquivalentsUnavailable(readVerdicts) {
  const verdicts = await readVerdicts(equivalentNames);
  assert.deepEqual(equivalentNames.filter((_, index) => !['taken', 'similar'].includes(verdicts[index])), []);
}

const createCommandReader = (db) => async (names) => (await runDibs(['check', ...names, '--db', db])).lines.map((line) => line.split('\t')[1]);

/** Asserts that the store has every policy value, reserved entry and name of a 0.1 export. */
async function assertExportIncludes(db, fixtureName) {
  const records = parseJsonLines(await run(db, 'export'));
  const expected = readFixture(fixtureName).toString().split('\n').slice(1, -2).map((line) => JSON.parse(line));
  const isExported = (fields) => records.some((record) => Object.entries(fields).every(([key, value]) => record[key] === value));
  assert.deepEqual(expected.filter((fields) => !isExported(fields)), []);
  const countNames = (list) => list.filter((record) => record.state).length;
  return countNames(records) - countNames(expected);
}

async function assertLookups(db, namesByOwner) {
  for (const [owner, name] of Object.entries(namesByOwner)) {
    assert.equal((await run(db, 'lookup', name)).stdout, `${name}\t${owner}\n`);
  }
}

async function assertServed(server) {
  await assertVerdicts(server.verdicts);
  await waitUntil(async () => (await server.metrics()).dibs_filter_ready);
  await assertVerdicts(server.verdicts);
  await assertEquivalentsUnavailable(server.verdicts);
}

async function assertAccountSignsIn(server) {
  const { name, password, full_name } = account;
  const reply = await server.send('POST', '/signin', { json: { name, password }, token: null });
  assert.deepEqual([reply.status, reply.json], [200, { name, full_name }]);
}

async function assertChangesApply(db) {
  assert.equal((await runDibs(['claim', 'İnci', '--owner', 'other', '--db', db])).status, 1);
  await run(db, 'claim', 'İnci', '--owner', 'other', '--from', 'form');
  await run(db, 'claim', 'İlkay', '--owner', 'renamed');
  for (const owner of Object.keys(importedNames)) await run(db, 'release', '--owner', owner, '--forget');
  for (const name of ownerlessNames) await run(db, 'release', name, '--forget');
  assert.deepEqual(await createCommandReader(db)(['İpek', 'taro', 'İstanbul']), ['available', 'available', 'available']);
  await run(db, 'verify');
}

async function assertReadable(db, fixtureName) {
  assert.equal(await assertExportIncludes(db, fixtureName), 0);
  await assertVerdicts(createCommandReader(db));
  await assertEquivalentsUnavailable(createCommandReader(db));
  await assertLookups(db, ownedNames);
  await run(db, 'verify');
}

test('reading commands find everything in a 0.1 SQLite store', () => assertReadable(createSqliteStore(), 'export.jsonl'));

test('export, verify and an ASCII lookup leave a 0.1 SQLite store unchanged', async () => {
  const db = createSqliteStore();
  for (const args of [['export'], ['verify'], ['lookup', 'latest']]) await run(db, ...args);
  assert.ok(readFileSync(db).equals(gunzipSync(readFixture('sqlite.db.gz'))));
});

test('a 0.1 SQLite store accepts changes from commands', () => assertChangesApply(createSqliteStore()));

test('a server on a 0.1 SQLite store keeps every name, rule and account', async (t) => {
  const server = await startServer(t, { db: createSqliteStore(), args: ['--signup'] });
  await assertServed(server);
  await assertAccountSignsIn(server);
  await assertReadable(server.db, 'export.jsonl');
});

test('a restored 0.1 PostgreSQL dump keeps everything, and still follows its table', async (t) => {
  const db = await createDatabase(postgres.url);
  await runSql(db, gunzipSync(readFixture('postgres.sql.gz')));
  await assertReadable(db, 'postgres-export.jsonl');
  await runSql(db, "INSERT INTO users VALUES (104, 'before_start')");
  const server = await startServer(t, { db, args: ['--signup'] });
  await assertServed(server);
  await assertAccountSignsIn(server);
  await runSql(db, "INSERT INTO users VALUES (105, 'after_start')");
  await waitUntil(async () => (await server.verdict('after_start')) === 'taken');
  await waitUntil(async () => (await server.send('GET', '/readyz')).status === 200);
  await assertLookups(db, { ...followedNames, 103: queuedName, 104: 'before_start', 105: 'after_start' });
  assert.equal(await assertExportIncludes(db, 'postgres-export.jsonl'), 3);
  await assertChangesApply(db);
});

test('a 0.1 export imports completely into SQLite and PostgreSQL', async () => {
  for (const db of [createTempFile(''), await createDatabase(postgres.url)]) {
    await run(db, 'import', createTempFile(readFixture('export.jsonl')));
    await assertReadable(db, 'export.jsonl');
  }
});

async function startRedisWithFixture(t) {
  const redis = await startRedis(t);
  for (const [key, value] of Object.entries(JSON.parse(readFixture('redis.json')))) {
    await (Array.isArray(value) ? redis.run('HSET', key, ...value) : redis.run('SET', key, Buffer.from(value, 'base64')));
  }
  return redis;
}

test('a 0.1 filter in Redis contains its keys, and accepts more', async (t) => {
  const redis = await startRedisWithFixture(t);
  for (const kind of ['blocked', 'classic']) {
    const url = `${redis.url}/${kind}`;
    const findKeys = async () => (await runExpectingSuccess(['filter', 'check', url], { input: [...filterKeys, 'added'].join('\n') })).lines;
    assert.deepEqual(await findKeys(), filterKeys);
    await runExpectingSuccess(['filter', 'add', url], { input: 'added' });
    assert.deepEqual(await findKeys(), [...filterKeys, 'added']);
  }
});

test("a server uses a 0.1 server's shared filter key, without a wrong verdict", async (t) => {
  const redis = await startRedisWithFixture(t);
  await runExpectingSuccess(['filter', 'info', `${redis.url}/dibs:registry`]);
  const server = await startServer(t, { db: createSqliteStore(), args: ['--redis', redis.url] });
  await assertServed(server);
  const freeNames = Array.from({ length: 100 }, (_, index) => `free${index}`);
  await waitUntil(async () => {
    const before = (await server.metrics()).dibs_database_checks_total;
    await server.verdicts(freeNames);
    return (await server.metrics()).dibs_database_checks_total - before < 10;
  });
  await assertServed(server);
});
