// dibs import and dibs export: findings, atomicity and round trips.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import {
  assertError,
  buildEnvironment,
  waitForExit,
  createTempFile,
  createTempDirectory,
  program,
} from '../support/dibs.mjs';
import { createAbsentStore, createStore } from './store.mjs';

const withIds = ['--owner-column', 'id'];
const oldUsers = 'id,username\n1,kim\n2,Kim\n3,k.im\n4,admin\n5,x\n6,kim\n1,lee\n7,\n';

test('names that collide or break the rules are kept and reported', async (t) => {
  const store = await createAbsentStore(t);
  const summary = await store.runJson('import', createTempFile(oldUsers), ...withIds);
  const { created, rows, added, skipped, nameless } = summary;
  assert.deepEqual([created, rows, added, skipped, nameless], [true, 7, 6, 1, 1]);
  const found = Object.keys(summary.findings).filter((kind) => summary.findings[kind]);
  assert.deepEqual(found, ['invalid', 'reserved', 'equal', 'similar', 'second_name', 'conflict']);
  const owners = { kim: '1', Kim: '2', 'k.im': '3', admin: '4', x: '5', lee: null };
  assert.deepEqual(await store.getOwners(), owners);
  await store.runOk('verify');
});

test('an import can be repeated, and never undoes a later claim', async (t) => {
  const store = await createAbsentStore(t);
  const file = createTempFile('id,username\n1,kim\n2,lee\n');
  const first = await store.runOk('import', file, ...withIds);
  assert.equal(first.stdout, 'Imported 2 names from 2 rows into a new store.\n');
  assert.match(first.stderr, /column 2, 'username'/);
  await store.runOk('claim', 'kimberly', '--owner', '1');
  const second = await store.runOk('import', file, ...withIds);
  assert.match(
    second.stdout,
    /^Imported 0 names from 2 rows\.\n {2}1 already there\n.*line 2: kim/s,
  );
  assert.deepEqual(await store.getOwners(), { kimberly: '1', lee: '2' });
});

test('a dry run prints the same summary as an import, and creates nothing', async (t) => {
  const store = await createAbsentStore(t);
  const file = createTempFile(oldUsers);
  const dryRun = await store.runJson('import', file, ...withIds, '--dry-run');
  assertError(await store.run('stats'), /dibs init/);
  assert.deepEqual(dryRun, { ...(await store.runJson('import', file, ...withIds)), dry_run: true });
  assert.match((await store.runWithInput('ann\n', 'import', '-', '--dry-run')).stdout, /^Would import 1 /);
  assert.deepEqual(await store.getVerdicts('ann'), ['available']);
});

test('a report and a summary contain no formula, forged line or escape sequence', async (t) => {
  const store = await createAbsentStore(t);
  const report = join(createTempDirectory(), 'report.csv');
  const names = ['=cmd|x', ' +1', 'a\n9,forged', '\x1b[2J"q"'];
  const file = createTempFile(names.map((name, i) => JSON.stringify({ name, id: `-${i}` })).join('\n'));
  const { stdout } = await store.runOk('import', file, ...withIds, '--report', report);
  assert.ok(!stdout.includes('\x1b') && !stdout.includes('\n9,'), stdout);
  const [header, ...rows] = readFileSync(report, 'utf8').trimEnd().split('\n');
  assert.equal(header, 'line,finding,reason,name,owner,other');
  assert.deepEqual(rows.sort(), [
    `1,invalid,bad_character,"'=cmd|x","'-0",""`,
    `2,invalid,bad_character,"' +1","'-1",""`,
    `3,invalid,bad_character,"a\\n9,forged","'-2",""`,
    `4,invalid,bad_character,"'\\x1b[2J""q""","'-3",""`,
  ]);
  assert.deepEqual(Object.keys(await store.getOwners()).sort(), names.sort());
});

test('an error in any row or option imports nothing', async (t) => {
  const [absent, present] = [await createAbsentStore(t), await createStore(t, 'batman')];
  const validCsv = `id,username\n${Array.from({ length: 30_000 }, (_, i) => `u${i},user${i}\n`).join('')}`;
  const file = createTempFile(validCsv);
  const errorCases = [
    [[createTempFile(Buffer.from(`${validCsv}x,Jos\xe9\n`, 'latin1'))], /line 30002.*--encoding/],
    [[createTempFile(`${validCsv}x,"open\n`)], /line 30002.*quote/],
    [[createTempFile(`${validCsv}x,${'n'.repeat(1025)}\n`)], /line 30002.*1024/],
    [[createTempFile(`${validCsv}${'o'.repeat(256)},kim\n`), ...withIds], /line 30002.*255/],
    [[createTempFile('first,last\nKim,Lee\n')], /--column.*1 'first', 2 'last'/],
    [[createTempFile('id,username\n1,\n2,\n')], /no row has a name/],
    [[file, '--column', 'login'], /'login'.*1 'id', 2 'username'/],
    [[file, '--report', file], /would overwrite/],
    [[file, '--report', '/dev/full'], /report.*No space left/],
    [[file, '--delimiter', '::'], /one ASCII character/],
    [['missing.csv'], /missing\.csv: No such file/],
    [[createTempDirectory()], /Is a directory/],
  ];
  for (const [args, cause] of errorCases) {
    assertError(await absent.run('import', ...args), cause);
    assertError(await present.run('import', ...args), cause);
  }
  assertError(await absent.run('stats'), /dibs init/);
  assert.deepEqual(await present.getOwners(), { batman: '1' });
  assert.equal(readFileSync(file, 'utf8'), validCsv);
});

test('progress is printed only on a terminal', async (t) => {
  const store = await createAbsentStore(t);
  const file = createTempFile(Array.from({ length: 70_000 }, (_, i) => `user${i}\n`).join(''));
  const env = buildEnvironment({ PROGRAM: program, FILE: file, DIBS_DB: store.db });
  const line = ['-qec', '"$PROGRAM" import "$FILE"', '/dev/null'];
  const onTerminal = await waitForExit(spawn('script', line, { env }));
  assert.match(onTerminal.stdout, /reading: 65536.*Imported 70000 names/s);
  assert.equal((await store.runOk('import', file)).stderr, '');
});

async function createPopulatedStore(t) {
  const store = await createStore(t, 'batman', 'robin', 'joker');
  await store.runOk('claim', 'bruce', '--owner', '1');
  await store.runOk('hold', 'wayne', '--owner', '1');
  await store.runOk('policy', 'set', 'unicode=on', 'cooldown=forever', 'filter_rate=0.001');
  await store.runOk('release', 'robin', '--erase');
  await store.runOk('claim', 'Zoë', '--owner', 'é"\\');
  await store.runOk('claim', ' odd\n"name" ', '--owner', '5', '--force');
  await store.runOk('reserved', 'add', 'staff-*');
  await store.runOk('reserved', 'remove', 'support');
  await store.runWithInput('ownerless\n', 'import', '-');
  return store;
}

test('importing an export reproduces every entry', async (t) => {
  const { stdout, lines } = await (await createPopulatedStore(t)).runOk('export');
  assert.equal(lines[0], '{"format":"dibs-export","version":2}');
  assert.match(stdout, /^\{"name":"bruce","owner":"1","state":"owned","since":"[^"]+Z"\}$/m);
  for (const saved of [stdout, `\ufeff${stdout.replaceAll('\n', '\r\n')}`]) {
    const copy = await createAbsentStore(t);
    await copy.runOk('import', createTempFile(saved));
    assert.deepEqual((await copy.runOk('export')).lines.sort(), [...lines].sort());
  }
});

test('an export of version 1 stays readable', async (t) => {
  const store = await createAbsentStore(t);
  const lines = [
    '{"format":"dibs-export","version":1}',
    '{"policy":"min_length","value":"5"}',
    '{"reserved":"acme-*"}',
    '{"name":"batman","owner":"1","state":"owned"}',
    '{"name":"robin","owner":"1","state":"held","expires":"2001-01-01T00:00:00.000Z"}',
    '{"name":"joker","owner":null,"state":"cooling","expires":"forever","since":"2001-01-01T00:00:00.000Z"}',
    '{"end":5}',
  ];
  await store.runOk('import', createTempFile(lines.join('\n')));
  const verdicts = await store.getVerdicts('kimi', 'acme-one', 'batman', 'robin', 'joker');
  assert.deepEqual(verdicts, ['invalid', 'reserved', 'taken', 'available', 'taken']);
});

test('a truncated, corrupt or newer export is rejected', async (t) => {
  const { stdout, lines } = await (await createPopulatedStore(t)).runOk('export');
  const copy = await createAbsentStore(t);
  const errorCases = [
    [lines[0], /truncated/],
    [lines.slice(0, -1).join('\n'), /truncated/],
    [stdout.slice(0, -30), /truncated/],
    [lines.filter((line) => !line.includes('bruce')).join('\n'), /should have \d+ entries/],
    [stdout + stdout, /follows the end/],
    [stdout.replace('"held"', '"lent"'), /not an entry/],
    [stdout.replace('"expires":"forever"', '"expires":"soon"'), /not an entry/],
    [stdout.replace('"version":2', '"version":3'), /newer dibs/],
  ];
  for (const [content, cause] of errorCases) {
    assertError(await copy.runWithInput(content, 'import', '-'), cause);
  }
  assertError(await copy.run('stats'), /dibs init/);
});

test('a claim still supersedes an older file after an export and its import', async (t) => {
  const [first, second] = [await createAbsentStore(t), await createAbsentStore(t)];
  const older = ['id,username\n1,kim\n', 'import', '-', '--owner-column', 'id'];
  await first.runWithInput(...older);
  await first.runOk('policy', 'set', 'cooldown=0');
  await first.runOk('claim', 'kimberly', '--owner', '1');
  await second.runWithInput((await first.runOk('export')).stdout, 'import', '-');
  await second.runWithInput(...older);
  assert.deepEqual(await second.getOwners(), { kimberly: '1' });
});
