// Backups are taken while a server grants names, and restored.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';

import { assertError, runDibs, createStoreLocation, onPostgres, runExpectingSuccess } from '../support/dibs.mjs';
import { getPostgresProgram, runSql } from '../support/postgres.mjs';
import { waitUntil, startServer, createStoreWithNames } from '../support/server.mjs';
import { ConcurrentClients } from './concurrent-clients.mjs';
import { numbered } from './faults.mjs';

const run = promisify(execFile);
const old = numbered('old', 20_000);

/** Gives the location of a copy. */
async function backUp(db) {
  if (!onPostgres) {
    await run('sqlite3', ['dibs.db', "VACUUM INTO 'backup.db'"], { cwd: dirname(db) });
    return join(dirname(db), 'backup.db');
  }
  const { stdout } = await run(getPostgresProgram('pg_dump'), ['--schema=dibs', db], { maxBuffer: Infinity });
  const copy = await createStoreLocation();
  await runSql(copy, stdout);
  return copy;
}

/** `earlier` was granted before the backup began, and `later` is granted after its end. */
async function backUpUnderLoad(t) {
  const server = await startServer(t, { db: await createStoreWithNames(t, old) });
  const clients = new ConcurrentClients();
  await clients.claimUntil(server, () => clients.granted.length >= 50);
  const earlier = [...clients.granted];
  let ended = false;
  const [backup] = await Promise.all([
    backUp(server.db).finally(() => (ended = true)),
    clients.claimUntil(server, () => ended),
  ]);
  assert.equal((await server.claim('later', 'later')).status, 201);
  return { server, clients, earlier, backup };
}

test('a backup taken under load is whole, filter and all', async (t) => {
  const { server, clients, earlier, backup } = await backUpUnderLoad(t);
  await clients.assertStored(server.db);
  const restored = await startServer(t, { db: backup });
  await waitUntil(async () => (await restored.metrics()).dibs_filter_ready);
  assert.equal((await restored.metrics()).dibs_filter_rebuilds_total, 0);
  assert.deepEqual([...new Set(await restored.verdicts([...old, ...earlier]))], ['taken']);
  assert.equal((await restored.claim('another', 'later')).status, 201);
  await clients.assertStored(backup, earlier);
});

if (!onPostgres) {
  test('many processes may be the first to open a backup', async (t) => {
    const db = await createStoreWithNames(t, ['kim']);
    for (let round = 0; round < 5; round++) {
      const backup = await backUp(db);
      await Promise.all(numbered('user', 8).map((name) => runExpectingSuccess(['claim', name, '--owner', name, '--db', backup])));
      rmSync(backup);
    }
  });

  test("a running server follows SQLite's own .restore", async (t) => {
    const { server, clients, earlier, backup } = await backUpUnderLoad(t);
    await runExpectingSuccess(['claim', 'restored', '--owner', 'restored', '--db', backup]);
    await run('sqlite3', [server.db, '.timeout 60000', `.restore '${backup}'`]);
    assert.deepEqual(await server.verdicts(['restored', 'later']), ['taken', 'available']);
    await clients.assertStored(server.db, earlier);
  });

  for (const killed of [true, false]) {
    test(`a backup moved over the store of a ${killed ? 'killed' : 'running'} server is not mixed with its log`, async (t) => {
      const { server, clients, earlier, backup } = await backUpUnderLoad(t);
      if (killed) await server.stop('SIGKILL');
      const bytes = readFileSync(backup);
      renameSync(backup, server.db);
      if (!killed) {
        for (const name of numbered('late', 5)) assert.ok((await server.claim(name, name)).status >= 500);
        await server.stop();
      }
      assertError(await runDibs(['check', 'later', '--db', server.db]), /dibs\.db-wal/);
      assert.ok(bytes.equals(readFileSync(server.db)));
      rmSync(`${server.db}-wal`);
      await clients.assertStored(server.db, earlier);
    });
  }
}
