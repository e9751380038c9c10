// The command line itself: help, options, and the store location.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { assertError, runDibs, createTempFile, createTempDirectory, runExpectingSuccess } from '../support/dibs.mjs';
import { createAbsentStore, createStore } from './store.mjs';

test('every command has help with an example', async () => {
  const list = (await runExpectingSuccess(['help'])).stdout;
  const commands = [...list.matchAll(/^ {2}([a-z]+(?: [a-z]+)?) {2,}[A-Z]/gm)].map((m) => m[1]);
  assert.ok(commands.includes('check') && commands.includes('filter build'), list);
  for (const command of commands) {
    const { stdout } = await runExpectingSuccess([...command.split(' '), '--help']);
    assert.match(stdout, new RegExp(`^Usage: dibs ${command} .*Example:.*dibs ${command}`, 's'));
    assert.equal((await runExpectingSuccess(['help', ...command.split(' ')])).stdout, stdout);
  }
});

test('--help and --version exit with 0, and a missing command is an error', async () => {
  assert.match((await runExpectingSuccess(['--version'])).stdout, /^dibs \d+\.\d+\.\d+\n$/);
  assert.match((await runExpectingSuccess(['-h'])).stdout, /^Usage: dibs COMMAND/);
  assert.doesNotMatch((await runExpectingSuccess(['filter', '--help'])).stdout, /claim/);
  assertError(await runDibs([]), /^Usage: dibs COMMAND/);
  assertError(await runDibs(['filter']), /filter build/);
});

test('a usage error names its cause and changes nothing', async (t) => {
  const store = await createStore(t, 'batman');
  const before = (await store.runOk('export')).stdout;
  const usageErrors = [
    ['chek robin', /unknown command 'chek'/],
    ['filter biuld', /unknown command 'filter biuld'/],
    ['check robin --colour', /unknown option '--colour'/],
    ['check robin -x', /unknown option '-x'/],
    ['check robin --json=yes', /--json takes no value/],
    ['check', /NAME\.\.\. or --file/],
    ['check robin --file -', /NAME\.\.\. or --file/],
    ['claim', /claim needs NAME/],
    ['claim robin', /needs --owner/],
    ['claim robin --owner', /--owner needs a value/],
    ['claim robin --owner=', /owner/],
    ['claim robin joker --owner 2', /unexpected argument 'joker'/],
    ['claim robin --owner 2 --owner 3', /--owner is given twice/],
    ['claim BATMAN --owner 2 --for', /unknown option '--for'/],
    ['hold robin --owner 2 --for soon', /soon/],
    ['hold robin --owner 2 --for 0', /at least 1s/],
    ['hold robin --owner 2 --for 25h', /max_hold/],
    ['hold robin --owner 2 --end', /either NAME/],
    ['release', /NAME or --owner/],
    ['release batman --owner 1', /NAME or --owner/],
    ['release batman --forget --erase', /not both/],
    ['suggest batman -n 21', /from 1 to 20, not '21'/],
    ['suggest batman -n -1', /from 1 to 20/],
    ['policy min_length=5', /set KEY=VALUE/],
    ['policy set min_length', /not KEY=VALUE/],
    ['policy set min_length=5 colour=red', /colour/],
    ['policy set min_length=9 max_length=5', /min_length/],
    ['backup -', /not a stream/],
    ['restore missing.db', /cannot read missing\.db: No such file/],
    ['reserved drop admin', /add NAME/],
    ['reserved add acme a*b', /\*/],
  ];
  for (const [line, cause] of usageErrors) {
    assertError(await store.run(...line.split(' ')), cause);
  }
  assert.equal((await store.runOk('export')).stdout, before);
});

test('options are accepted in any position before --', async (t) => {
  const store = await createStore(t);
  await store.runOk('--owner', 'stats', 'claim', 'batman');
  assert.deepEqual(await store.getStatusAndOutput('lookup', '--owner=stats'), [0, 'batman\tstats\n']);
  assert.deepEqual(await store.getVerdicts('batman', '--', '--json'), ['taken', 'invalid']);
  assert.deepEqual(await store.getVerdicts('help', 'check'), ['reserved', 'available']);
});

test('a command on a missing store is an error until init creates it', async (t) => {
  const store = await createAbsentStore(t);
  const lines = ['check kim', 'suggest kim', 'claim kim --owner 1', 'hold kim --owner 1'];
  lines.push('release kim', 'lookup kim', 'policy', 'reserved', 'export', 'stats', 'verify');
  for (const line of lines) {
    const result = await store.run(...line.split(' '));
    assertError(result, /dibs init/);
    assert.equal(result.stdout, '');
  }
  assert.deepEqual(await store.runJson('init'), { created: true });
  await store.runOk('claim', 'kim', '--owner', '1');
  assert.deepEqual(await store.runJson('init'), { created: false });
  assert.deepEqual(await store.getVerdicts('kim'), ['taken']);
});

test('the store is --db, or else DIBS_DB, or else dibs.db', async () => {
  const cwd = createTempDirectory();
  await runExpectingSuccess(['init', '--db', 'given.db'], { cwd, env: { DIBS_DB: 'unused.db' } });
  await runExpectingSuccess(['init'], { cwd, env: { DIBS_DB: 'inherited.db' } });
  await runExpectingSuccess(['init'], { cwd });
  const stores = readdirSync(cwd).filter((name) => name.endsWith('.db'));
  assert.deepEqual(stores.sort(), ['dibs.db', 'given.db', 'inherited.db']);
  assertError(await runDibs(['init', '--db', join(cwd, 'no/such.db')]), /no\/such\.db/);
  for (const db of ['', 'host=localhost dbname=app']) {
    assertError(await runDibs(['init', '--db', db], { cwd }), /path or a postgres/);
  }
});

test('a file that is not a store is rejected and unchanged', async () => {
  const path = createTempFile('id,username\n1,kim\n');
  for (const line of ['init', 'check kim', 'import -']) {
    assertError(await runDibs([...line.split(' '), '--db', path], { input: 'lee\n' }), /input/);
  }
  assert.equal(readFileSync(path, 'utf8'), 'id,username\n1,kim\n');
});

test('a message cannot forge a line or an escape sequence', async () => {
  const { stderr } = await runDibs(['\x1b[2J\ndibs: fine']);
  assert.equal(stderr, "dibs: unknown command '\\x1b[2J\\ndibs: fine'; see 'dibs help'\n");
});

test('a connection string in the wrong argument is quoted without its password', async () => {
  const url = 'postgres://kim:ses@me/sesame@127.0.0.1/app';
  for (const [args, quoted] of [
    [[url], "'postgres://*@127.0.0.1/app'"],
    [['stats', url], "'postgres://*@127.0.0.1/app'"],
    [['import', url], 'postgres://*@127.0.0.1/app: No such file'],
    [['stats', 'postgres://127.0.0.1/app?password=sesame'], 'app?password=* see'],
    [['filter', 'redis://sesame@127.0.0.1/key'], 'redis://*@127.0.0.1/key'],
    [['filter', 'info', 'redis:/:sesame@127.0.0.1/key'], 'redis:/:*@127.0.0.1/key'],
  ]) {
    const { stderr } = await runDibs(args, { cwd: createTempDirectory() });
    assert.ok(stderr.includes(quoted), stderr);
    assert.doesNotMatch(stderr, /sesame/);
  }
});
