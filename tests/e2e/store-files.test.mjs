// A SQLite store's files: their modes, what reads leave unchanged, replacement, backup and erasure.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, copyFileSync, lstatSync, readFileSync, readdirSync, renameSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { assertError, createTempDirectory, createTempFile, runDibs, runExpectingSuccess } from './support/dibs.mjs';
import { createStoreWithNames, ownerPath, startServer } from './support/server.mjs';

const run = (db, ...args) => runExpectingSuccess([...args, '--db', db]);
const getMode = (path) => statSync(path).mode & 0o777;
const createPath = (name) => join(createTempDirectory(), name);
const readVerdicts = async (db, ...names) => (await runDibs(['check', ...names, '--db', db])).lines.map((line) => line.split('\t')[1]);

/** The shared-memory file holds no data, and any reader rebuilds it. */
function hashFiles(db) {
  const names = readdirSync(dirname(db)).filter((name) => !name.endsWith('-shm'));
  return names.map((name) => [name, createHash('sha256').update(readFileSync(join(dirname(db), name))).digest('hex')]);
}

test('a new store is private, and an existing mode or symbolic link is kept', async () => {
  for (const command of [['init'], ['import', createTempFile('kim\n')]]) {
    const [fresh, target, link] = ['new.db', 'target.db', 'link.db'].map(createPath);
    const empty = createTempFile('');
    chmodSync(empty, 0o640);
    symlinkSync(target, link);
    for (const db of [fresh, empty, link]) await run(db, ...command);
    assert.deepEqual([fresh, empty, target].map(getMode), [0o600, 0o640, 0o600]);
    assert.ok(lstatSync(link).isSymbolicLink());
  }
});

test("reading commands change no file of a backup, a store or a killed server's store", async (t) => {
  const server = await startServer(t, { names: ['kim'] });
  await server.claim('1', 'lee');
  const backup = createPath('backup.db');
  execFileSync('sqlite3', [server.db, `VACUUM INTO '${backup}'`]);
  await server.stop('SIGKILL');
  for (const db of [backup, server.db, await createStoreWithNames(t, ['kim', 'lee'])]) {
    const before = hashFiles(db);
    for (const args of [['lookup', 'lee'], ['suggest', 'lee'], ['check', 'ann'], ['policy'], ['reserved'], ['stats'], ['verify'], ['export'], ['import', createTempFile('ann'), '--dry-run'], ['init']]) {
      await run(db, ...args);
      assert.deepEqual(hashFiles(db), before, args[0]);
    }
  }
});

const backupMethods = {
  'a VACUUM INTO copy': (db, backup) => execFileSync('sqlite3', [db, `VACUUM INTO '${backup}'`]),
  'a plain copy': copyFileSync,
  'a plain copy with its own later claim': async (db, backup) => {
    copyFileSync(db, backup);
    await run(db, 'release', 'between');
    for (const name of ['other1', 'other2', 'other3']) await run(backup, 'claim', name, '--owner', name);
  },
};

for (const [kind, createBackup] of Object.entries(backupMethods)) {
  for (const replace of [copyFileSync, renameSync]) {
    for (const isKilled of [false, true]) {
      test(`${kind} put over a ${isKilled ? 'killed' : 'running'} server's store by ${replace.name} is detected`, async (t) => {
        const db = await createStoreWithNames(t, ['kim', 'between']);
        const backup = createPath('backup.db');
        await createBackup(db, backup);
        await run(db, 'claim', 'checkpointed', '--owner', '1');
        const server = await startServer(t, { db });
        assert.equal((await server.claim('2', 'logged')).status, 201);
        if (isKilled) await server.stop('SIGKILL');
        const bytes = readFileSync(backup);
        replace(backup, db);
        for (let attempt = 0; !isKilled && attempt < 3; attempt++) {
          assert.equal((await server.check('checkpointed')).status, 503);
          assert.equal((await server.claim('3', 'late')).status, 503);
        }
        assertError(await runDibs(['check', 'checkpointed', '--db', db]), /was replaced.*dibs\.db-wal/);
        if (!isKilled) await server.stop();
        assert.ok(bytes.equals(readFileSync(db)));
        await run(db, 'restore', createTempFile(bytes));
        await run(db, 'verify');
      });
    }
  }
}

test("a killed server's store opens with its last claims after its files are copied or chmodded", async (t) => {
  const server = await startServer(t, { names: ['kim'] });
  const names = Array.from({ length: 700 }, (_, index) => `user${index}`);
  for (const name of names) assert.equal((await server.claim(name, name)).status, 201);
  await server.stop('SIGKILL');
  const copy = createPath('dibs.db');
  copyFileSync(`${server.db}-wal`, `${copy}-wal`);
  copyFileSync(server.db, copy);
  chmodSync(server.db, 0o640);
  for (const db of [copy, server.db]) assert.deepEqual(new Set(await readVerdicts(db, ...names)), new Set(['taken']));
});

test('backup and restore work while a server runs', async (t) => {
  const server = await startServer(t, { names: ['kim'] });
  const backup = createPath('backup.db');
  await run(server.db, 'backup', backup);
  await server.claim('1', 'early');
  await run(server.db, 'backup', backup);
  assert.equal(getMode(backup), 0o600);
  await server.claim('2', 'late');
  await run(server.db, 'restore', backup);
  assert.deepEqual(await server.verdicts(['kim', 'early', 'late']), ['taken', 'taken', 'available']);
  assert.equal((await server.claim('3', 'late')).status, 201);
  await run(server.db, 'verify');
});

test('restore replaces a missing or corrupt store, and neither command overwrites another file', async (t) => {
  const db = await createStoreWithNames(t, ['kim']);
  const backup = createPath('backup.db');
  await run(db, 'backup', backup);
  const notes = createTempFile('notes');
  const otherStore = await createStoreWithNames(t, ['lee']);
  for (const path of [notes, otherStore]) assertError(await runDibs(['backup', path, '--db', db]), /not a backup/);
  assertError(await runDibs(['backup', db, '--db', db]), /the store itself/);
  assertError(await runDibs(['restore', backup, '--db', notes]), /not a dibs store/);
  assertError(await runDibs(['restore', notes, '--db', db]), /not a dibs store/);
  assertError(await runDibs(['restore', createTempFile(readFileSync(backup).subarray(0, 9000)), '--db', db]), /damaged/);
  assertError(await runDibs(['backup', backup, '--db', 'postgres://127.0.0.1:1/site']), /pg_dump/);
  assert.equal(readFileSync(notes, 'utf8'), 'notes');
  for (const damage of [() => writeFileSync(db, readFileSync(db).subarray(0, 9000)), () => rmSync(db)]) {
    damage();
    await run(db, 'restore', backup);
    assert.deepEqual(await readVerdicts(db, 'kim'), ['taken']);
  }
});

test('backup rejects the WAL as its output, and both commands keep password hashes private', async (t) => {
  const db = await createStoreWithNames(t, ['kim']);
  assertError(await runDibs(['backup', `${db}-wal`, '--db', db]), /the store itself/);
  execFileSync('sqlite3', [db, "INSERT INTO accounts VALUES ('1', 'Kim', 'hash')"]);
  const [backup, target] = [createTempFile(''), await createStoreWithNames(t)];
  for (const path of [backup, target]) chmodSync(path, 0o644);
  await run(db, 'backup', backup);
  await run(target, 'restore', backup);
  assert.deepEqual([backup, target].map(getMode), [0o600, 0o600]);
});

const hash = (value) => createHash('sha256').update(`${value}`).digest('hex');
const erasureCases = {
  'freed pages': { getId: (index) => `id${hash(index).slice(0, 30)}z`, getName: (index) => `user${index}`, isErased: (index) => index % 2 === 0 },
  'rebalanced pages': { getId: (index) => `id${`${index}`.padStart(6, '0')}z`, getName: (index) => `u${hash(index).slice(0, 9)}`, isErased: (index) => index < 2000 },
};

for (const [location, { getId, getName, isErased }] of Object.entries(erasureCases)) {
  test(`no erased id remains in ${location} once the server has stopped`, async (t) => {
    const indexes = [...Array(4000).keys()];
    const db = createPath('dibs.db');
    await run(db, 'import', createTempFile(`id,username\n${indexes.map((index) => `${getId(index)},${getName(index)}\n`).join('')}`), '--owner-column', 'id');
    const server = await startServer(t, { db });
    const erased = new Set(indexes.filter(isErased).map(getId));
    const pending = [...erased].reverse();
    await Promise.all(Array.from({ length: 32 }, async () => {
      for (let id; (id = pending.pop()); ) assert.equal((await server.send('DELETE', `${ownerPath(id)}?erase=1`)).status, 204);
    }));
    await server.stop();
    const remaining = readFileSync(db, 'latin1').match(/id[0-9a-f]+z/g);
    assert.ok(remaining.includes(getId(indexes.at(-1))));
    assert.deepEqual(remaining.filter((id) => erased.has(id)), []);
    assert.deepEqual(readdirSync(dirname(db)), ['dibs.db']);
    await run(db, 'verify');
  });
}

test('pages torn by a crash during a checkpoint are not mistaken for a replaced store', async (t) => {
  const [PAGE_BYTES, WAL_HEADER_BYTES, FRAME_HEADER_BYTES] = [4096, 32, 24];
  for (const [start, end] of [[0, 2048], [2048, 4096]]) {
    const server = await startServer(t, { names: ['batman'] });
    await server.claim('1', 'robin');
    await server.stop('SIGKILL');
    const [database, wal] = [readFileSync(server.db), readFileSync(`${server.db}-wal`)];
    for (let frame = WAL_HEADER_BYTES; frame < wal.length; frame += FRAME_HEADER_BYTES + PAGE_BYTES) {
      const page = frame + FRAME_HEADER_BYTES;
      wal.copy(database, (wal.readUInt32BE(frame) - 1) * PAGE_BYTES + start, page + start, page + end);
    }
    writeFileSync(server.db, database);
    assert.equal((await run(server.db, 'lookup', 'robin')).stdout, 'robin\t1\n');
  }
});
