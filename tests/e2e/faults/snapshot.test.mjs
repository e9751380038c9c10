// Whatever is wrong with the filter's snapshot, a server answers rightly and saves a new one.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';

import { runDibs, onPostgres, runExpectingSuccess } from '../support/dibs.mjs';
import { runSql } from '../support/postgres.mjs';
import { waitUntil, startServer, createStoreWithNames } from '../support/server.mjs';
import { numbered } from './faults.mjs';

const names = numbered('old', 20_000);
const sqlite = (db, script) => execFileSync('sqlite3', [db, script], { encoding: 'utf8' });
const run = (db, script) => (onPostgres ? runSql(db, `SET search_path = dibs; ${script}`) : sqlite(db, script));
const zeros = onPostgres ? "decode(repeat('00', length(bytes)), 'hex')" : 'zeroblob(length(bytes))';

const damages = {
  'is missing': 'DELETE FROM snapshot',
  'lacks a chunk': 'DELETE FROM snapshot WHERE number = 3',
  'is cut short': 'UPDATE snapshot SET bytes = substr(bytes, 1, 1000) WHERE number = 3',
  'has lost its bits': `UPDATE snapshot SET bytes = ${zeros} WHERE number = 3`,
  'has a broken header': `UPDATE snapshot SET bytes = ${zeros} WHERE number = 1`,
  'claims a later position': "UPDATE snapshot SET bytes = '2 0 20001 99999' WHERE number = 0",
  'is cut off from the log': 'DELETE FROM log WHERE position = 1',
};

async function serveAndCountRebuilds(t, db) {
  const server = await startServer(t, { db });
  const assertTaken = async () =>
    assert.deepEqual([...new Set(await server.verdicts([...names, 'later']))], ['taken']);
  await assertTaken();
  await waitUntil(async () => (await server.metrics()).dibs_filter_ready);
  await assertTaken();
  return (await server.metrics()).dibs_filter_rebuilds_total;
}

async function newRegistry(t) {
  const db = await createStoreWithNames(t, names);
  await runExpectingSuccess(['claim', 'later', '--owner', '1', '--db', db]);
  return db;
}

for (const [title, damage] of Object.entries(damages)) {
  test(`a snapshot that ${title}`, async (t) => {
    const db = await newRegistry(t);
    await run(db, damage);
    assert.equal((await runDibs(['verify', '--db', db])).status, 1);
    assert.equal(await serveAndCountRebuilds(t, db), 1);
    await runExpectingSuccess(['verify', '--db', db]);
    assert.equal(await serveAndCountRebuilds(t, db), 0);
  });
}

if (!onPostgres) {
  test('a snapshot whose pages SQLite cannot read is rebuilt in memory', async (t) => {
    const db = await newRegistry(t);
    const root = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'snapshot'";
    const offset = Number(sqlite(db, root));
    writeFileSync(db, readFileSync(db).fill(0xff, offset, offset + 100));
    assert.equal(await serveAndCountRebuilds(t, db), 1);
  });
}

test('an invalid DIBS_CPU is reported as the cause, not as a corrupt snapshot', async (t) => {
  const db = await newRegistry(t);
  const result = await runDibs(['verify', '--db', db], { env: { DIBS_CPU: 'unknown' } });
  assert.equal(result.status, 2);
  assert.match(result.stderr, /DIBS_CPU/);
});

if (!onPostgres) {
  test('a snapshot in a newer format is reported, and is not overwritten', async (t) => {
    const db = await newRegistry(t);
    const readHeader = () => sqlite(db, 'SELECT hex(bytes) FROM snapshot WHERE number = 1').trim();
    // The magic number, version 2, zeros, and the XXH3 checksum of those 56 bytes.
    const header = `${'894449425342460A02'.padEnd(112, '0')}7A91C2336CA8E830`;
    sqlite(db, `UPDATE snapshot SET bytes = x'${header}' WHERE number = 1`);
    for (const args of [['verify'], ['verify', '--repair']]) assert.match((await runDibs([...args, '--db', db])).stderr, /newer/);
    const server = await startServer(t, { db });
    assert.equal(await server.verdict('later'), 'taken');
    await server.stop();
    assert.equal(readHeader(), header);
  });
}
