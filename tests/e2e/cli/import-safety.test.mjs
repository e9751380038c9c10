// An import never undoes a change made through dibs, loses no line, and harms no other file.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { assertError, createTempDirectory, createTempFile, onPostgres, spawnDibs, waitForExit } from '../support/dibs.mjs';
import { startServer, waitUntil } from '../support/server.mjs';
import { createAbsentStore, createStore } from './store.mjs';

const importWithIds = ['import', '-', '--owner-column', 'id', '--json'];
const importUsers = async (store, rows) => JSON.parse((await store.runWithInput(`id,username\n${rows}`, ...importWithIds)).stdout);

for (const [name, ...changes] of [
  ['kim', ['claim', 'Kim']],
  ['kim', ['claim', 'k.im']],
  ['kim', ['hold', 'kim']],
  ['kim', ['claim', 'kim'], ['claim', 'lee']],
  ['ВОТ', ['claim', 'BOT']],
  ['ВОТ', ['claim', 'вот']],
]) {
  test(`a repeated import of ${name} is superseded by another owner's ${changes.join(' and ')}`, async (t) => {
    const store = await createAbsentStore(t);
    await importUsers(store, `1,${name}\n`);
    await store.runOk('policy', 'set', 'unicode=on');
    await store.runOk('release', '--owner', '1', '--forget');
    for (const change of changes) await store.runOk(...change, '--owner', '2');
    const before = (await store.runOk('export')).stdout;
    const summary = await importUsers(store, `1,${name}\n`);
    assert.deepEqual([summary.added, summary.skipped, summary.findings.superseded], [0, 1, 1]);
    assert.equal((await store.runOk('export')).stdout, before);
    await store.runOk('verify');
  });
}

test('rows that swap two names are reported as conflicts, since nothing changes', async (t) => {
  const store = await createAbsentStore(t);
  await importUsers(store, '1,otter\n2,lynx\n');
  const { skipped, findings } = await importUsers(store, '1,lynx\n2,otter\n');
  assert.deepEqual([skipped, findings.conflict, findings.second_name], [2, 2, 0]);
  assert.deepEqual(await store.getOwners(), { otter: '1', lynx: '2' });
});

test('input without names is an error and creates no store', async (t) => {
  const store = await createAbsentStore(t);
  for (const input of ['', '\n\n', 'id,username\n', '[]', gzipSync('')]) {
    assertError(await store.runWithInput(input, 'import', '-'), /no names|no row has a name/);
  }
  assertError(await store.run('stats'), /dibs init/);
  await store.runWithInput((await (await createStore(t)).runOk('export')).stdout, 'import', '-');
  await store.runOk('stats');
});

test('lines that are not rows are counted in the summary', async (t) => {
  const store = await createAbsentStore(t);
  const table = '```\nAll users\nid,username\n1,kim\nid,username\n2,lee\n```\n';
  const summary = JSON.parse((await store.runWithInput(table, ...importWithIds)).stdout);
  assert.deepEqual([summary.added, summary.ignored_lines], [2, 4]);
});

test('apostrophes that an exporter added are removed, with a notice', async (t) => {
  const store = await createAbsentStore(t);
  const { stderr } = await store.runWithInput('id,username\n"\'id|1","\'otter"\n', ...importWithIds);
  assert.match(stderr, /removed the leading '/);
  assert.deepEqual(await store.getOwners(), { otter: 'id|1' });
});

test('a table with a dot segment as an owner id is rejected with its line', async (t) => {
  assertError(await (await createAbsentStore(t)).runWithInput('id,username\n1,kim\n..,lee\n', ...importWithIds), /line 3.*URL path/);
});

test('every command that reads a list accepts gzip and CR line endings', async (t) => {
  const store = await createAbsentStore(t);
  const twoMembers = Buffer.concat([gzipSync('id,username\n1,kim\n'), gzipSync('2,lee\n')]);
  await store.runOk('import', createTempFile(twoMembers, 'users.csv.gz'), '--owner-column', 'id');
  assert.deepEqual(await store.getOwners(), { kim: '1', lee: '2' });
  assert.equal((await store.runWithInput(gzipSync('acme\rshop\r'), 'reserved', 'add', '-')).stdout, 'added\t2\n');
  for (const list of ['kim\rann\rshop\r', gzipSync('kim\nann\nshop')]) {
    assert.deepEqual(await store.getVerdicts('--file', createTempFile(list)), ['taken', 'available', 'reserved']);
  }
});

test('truncated gzip and other binary formats are rejected by name', async (t) => {
  const store = await createStore(t);
  const compressed = gzipSync(Array.from({ length: 5000 }, (_, index) => `user${index}\n`).join(''));
  for (const [content, cause] of [
    [compressed.subarray(0, -20), /truncated/],
    [Buffer.concat([compressed, Buffer.from('trailing')]), /corrupt/],
    [Buffer.from('PK\x03\x04names\n', 'latin1'), /zip archive/],
    [Buffer.from('\x28\xb5\x2f\xfdnames\n', 'latin1'), /zstd/],
  ]) {
    assertError(await store.runWithInput(content, 'import', '-'), cause);
    assertError(await store.runWithInput(content, 'check', '--file', '-'), cause);
    assertError(await store.runWithInput(content, 'reserved', 'add', '-'), cause);
  }
  assert.deepEqual(await store.getOwners(), {});
});

test('reserved add reads quotes and delimiters as import does', async (t) => {
  const store = await createStore(t);
  await store.runWithInput('"batman"\nrobin,\n', 'reserved', 'add', '-');
  assert.deepEqual(await store.getVerdicts('batman', 'robin'), ['reserved', 'reserved']);
});

test('an account signs in on a store imported from an export, unless it was erased there', async (t) => {
  const account = { name: 'selina', password: 'a long enough password' };
  const first = await startServer(t, { args: ['--signup'] });
  await first.send('POST', '/signup', { json: { ...account, full_name: 'Selina Kyle' } });
  const copy = await createAbsentStore(t);
  const { stdout } = await waitForExit(spawnDibs(['export', '--db', first.db]));
  await copy.runWithInput(stdout, 'import', '-');
  const second = await startServer(t, { db: copy.db, args: ['--signup'] });
  assert.equal((await second.send('POST', '/signin', { json: account })).json.full_name, 'Selina Kyle');
  await copy.runOk('release', 'selina', '--erase');
  await copy.runWithInput(stdout, 'import', '-');
  assert.doesNotMatch((await copy.runOk('export')).stdout, /Selina Kyle/);
});

test('an export imports even with a bucket above the limit for tables', async (t) => {
  const store = await createAbsentStore(t);
  const records = Array.from({ length: 9000 }, (_, index) => ({ name: `${'x'.repeat(1000)}${index}`, owner: null, state: 'owned' }));
  const lines = [{ format: 'dibs-export', version: 1 }, { policy: 'unicode', value: 'off' }, ...records, { end: 9001 }];
  const toJsonLines = (items) => items.map((item) => JSON.stringify(item)).join('\n');
  assertError(await store.runWithInput(toJsonLines(records), 'import', '-'), /8 MiB/);
  assert.match((await store.runWithInput(toJsonLines(lines), 'import', '-')).stdout, /^Imported 9000 names/);
});

test('a report that nobody reads does not hold the write lock', async (t) => {
  const store = await createStore(t);
  const invalidNames = createTempFile(Array.from({ length: 20_000 }, (_, index) => `bad!${index}\n`).join(''));
  const child = spawnDibs(['import', invalidNames, '--report', '-', '--db', store.db]);
  await once(child.stdout, 'readable');
  t.after(() => child.kill('SIGKILL'));
  await store.runOk('claim', 'batman', '--owner', '1');
  await waitUntil(async () => (await store.run('lookup', 'bad!7')).status === 0);
  const result = waitForExit(child);
  child.stdout.resume();
  assert.equal((await result).lines.length, 20_001);
});

if (!onPostgres) {
  test("a report never overwrites one of the store's files, by any path", async (t) => {
    const store = await createStore(t, 'batman');
    await startServer(t, { db: store.db });
    const link = join(createTempDirectory(), 'link');
    symlinkSync(`${store.db}-wal`, link);
    for (const path of [`${store.db}-wal`, `${store.db}-shm`, `${store.db}-journal`, link]) {
      assertError(await store.runWithInput('x\n', 'import', '-', '--report', path), /would overwrite the store/);
    }
    assert.ok(!existsSync(`${store.db}-journal`));
    const report = join(createTempDirectory(), 'report.csv');
    await store.runWithInput('x\n', 'import', '-', '--report', report);
    assert.deepEqual([statSync(report).mode & 0o777, readFileSync(report, 'utf8').split('\n').length], [0o600, 3]);
    await store.runOk('verify');
  });
}
