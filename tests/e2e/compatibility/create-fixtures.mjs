// Writes the fixtures: `DIBS_PROGRAM=RELEASED_PROGRAM node create-fixtures.mjs`. The directory is
// named after that program's version. A released version's fixtures must never be regenerated.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { createTempDirectory, createTempFile, runExpectingSuccess } from '../support/dibs.mjs';
import { createDatabase, Postgres, getPostgresProgram, runSql } from '../support/postgres.mjs';
import { startRedis } from '../support/redis.mjs';
import { startServer, waitUntil } from '../support/server.mjs';
import * as contents from './contents.mjs';

const [version] = /\d+\.\d+/.exec((await runExpectingSuccess(['--version'])).stdout);
const directory = new URL(`${version}/`, import.meta.url);
mkdirSync(directory, { recursive: true });
const writeFixture = (name, bytes) => writeFileSync(new URL(name, directory), bytes, { flag: 'wx' });

async function populateStore(t, db, serverArgs = []) {
  const run = (...args) => runExpectingSuccess([...args, '--db', db]);
  const rows = [...Object.entries(contents.importedNames), ...contents.ownerlessNames.map((name) => ['', name])];
  await run('import', createTempFile(`id,username\n${rows.join('\n')}\n`), '--owner-column', 'id');
  await run('policy', 'set', ...Object.entries(contents.policy).map((entry) => entry.join('=')));
  await run('reserved', 'add', ...contents.reservedEntries);
  await run('claim', 'İlkay', '--owner', 'renamed');
  await run('claim', 'Émile', '--owner', 'renamed');
  await run('claim', 'departed', '--owner', 'erased');
  await run('release', '--owner', 'erased', '--erase');
  await run('hold', 'İnci', '--owner', 'form', '--for', '36500d');
  const server = await startServer(t, { db, args: ['--signup', ...serverArgs] });
  assert.equal((await server.send('POST', '/signup', { json: contents.account })).status, 201);
  await waitUntil(async () => (await server.metrics()).dibs_filter_ready);
  await server.stop();
  await run('claim', 'latest', '--owner', 'latest'); // in the log, but in no saved filter
}

async function dumpRedisKeys(redis) {
  const values = {};
  for (const key of await redis.keys()) {
    const isHash = (await redis.run('TYPE', key)) === 'hash';
    // redis-cli appends a line feed.
    const readBytes = () => execFileSync('redis-cli', ['-u', redis.url, '--raw', 'GET', key]).subarray(0, -1);
    values[key] = isHash ? await redis.run('HGETALL', key) : readBytes().toString('base64');
  }
  return values;
}

test('SQLite store, export and Redis keys', async (t) => {
  const redis = await startRedis(t);
  const db = join(createTempDirectory(), 'dibs.db');
  await populateStore(t, db, ['--redis', redis.url]);
  for (const kind of ['blocked', 'classic']) {
    await runExpectingSuccess(['filter', 'build', `${redis.url}/${kind}`, '--kind', kind, '--items', '1000'], { input: contents.filterKeys.join('\n') });
  }
  writeFixture('export.jsonl', (await runExpectingSuccess(['export', '--db', db])).bytes);
  writeFixture('sqlite.db.gz', gzipSync(readFileSync(db)));
  writeFixture('redis.json', `${JSON.stringify(await dumpRedisKeys(redis))}\n`);
});

test('PostgreSQL dump', async (t) => {
  const db = await createDatabase((await Postgres.createTemporary()).url);
  await populateStore(t, db);
  const values = Object.entries(contents.followedNames).map(([id, name]) => `(${id}, '${name}')`);
  await runSql(db, `CREATE TABLE users (id bigint PRIMARY KEY, username text); INSERT INTO users VALUES ${values}`);
  await runExpectingSuccess(['follow', '--table', 'users', '--column', 'username', '--owner-column', 'id', '--db', db]);
  writeFixture('postgres-export.jsonl', (await runExpectingSuccess(['export', '--db', db])).bytes);
  await runSql(db, `INSERT INTO users VALUES (103, '${contents.queuedName}')`);
  const dump = execFileSync(getPostgresProgram('pg_dump'), ['--no-owner', db], { encoding: 'utf8' });
  // Older versions of psql do not know \restrict.
  writeFixture('postgres.sql.gz', gzipSync(dump.replace(/^\\(un)?restrict .*\n/gm, '')));
});
