// dibs check, with names from operands, files and pipes.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { test } from 'node:test';

import { assertError, runDibs, waitForExit, parseJsonLines, createTempFile, spawnDibs } from '../support/dibs.mjs';
import { createAbsentStore, createStore } from './store.mjs';

const generateNames = (count) => Array.from({ length: count }, (_, i) => `user${i}x`);

test('check prints one line per name in order, and exits with 0 only if all are available', async (t) => {
  const store = await createStore(t, 'batman');
  const expected = [
    'robin\tavailable',
    '@BatMan\ttaken',
    'bat.man\tsimilar',
    'adm1n\treserved',
    'xy\tinvalid\ttoo_short',
    '\tinvalid\tempty',
  ];
  const names = expected.map((line) => line.split('\t')[0]);
  assert.deepEqual(await store.getStatusAndOutput('check', ...names), [1, `${expected.join('\n')}\n`]);
  assert.equal((await store.run('check', 'robin', 'joker')).status, 0);
  assert.deepEqual(await store.getVerdicts('bat.man', '--owner', '1'), ['available']);

  const saved = `\ufeff${names.join('\r\n')}\r\n`;
  assert.deepEqual((await store.run('check', '--file', createTempFile(saved))).lines, expected);
  assert.deepEqual((await store.runWithInput(saved, 'check', '--file', '-')).lines, expected);
  assert.deepEqual((await store.runWithInput('robin', 'check', '-')).lines, [expected[0]]);
});

test('check --json prints the verdict, the reason and a message', async (t) => {
  const store = await createStore(t);
  const answers = parseJsonLines(await store.run('check', ' @Robin', 'xy', '--json'));
  const { message, ...available } = answers[0];
  assert.deepEqual(available, {
    input: ' @Robin',
    name: 'Robin',
    available: true,
    verdict: 'available',
  });
  assert.match(message, /\.$/);
  assert.deepEqual([answers[1].available, answers[1].reason], [false, 'too_short']);
  assert.match(answers[1].message, /3/);
});

test('control characters and invalid UTF-8 are escaped on one line', async (t) => {
  const store = await createStore(t);
  const forged = await store.run('check', 'a\tavailable\nb', '\x1b[2J\u009b\u202e\\');
  assert.deepEqual(forged.lines, [
    'a\\tavailable\\nb\tinvalid\tbad_character',
    '\\x1b[2J\\u009b\\u202e\\\\\tinvalid\tbad_character',
  ]);
  const bytes = Buffer.from('kim\0x\nk\xffm\n', 'latin1');
  const { lines } = await store.runWithInput(bytes, 'check', '--file', '-');
  assert.match(lines[0], /^kim\\x00x\tinvalid\t/);
  assert.equal(lines[1], 'k\\xffm\tinvalid\tbad_encoding');
  const inputs = parseJsonLines(await store.runWithInput(bytes, 'check', '-', '--json')).map((a) => a.input);
  assert.deepEqual(inputs, ['kim\0x', 'k\ufffdm']);
});

test('a file of several batches gets the correct verdict on every line', async (t) => {
  const store = await createAbsentStore(t);
  const names = generateNames(700_000);
  await store.runOk('import', createTempFile(names.filter((_, i) => i % 20 === 0).join('\n')));
  const { lines } = await store.run('check', '--file', createTempFile(names.join('\n')));
  assert.equal(lines.length, names.length);
  const isWrong = (line, i) => line !== `${names[i]}\t${i % 20 ? 'available' : 'taken'}`;
  assert.deepEqual(lines.filter(isWrong).slice(0, 5), []);
});

test('a paused pipe is answered immediately from the current state', async (t) => {
  const store = await createStore(t);
  const child = spawnDibs(['check', '--file', '-', '--db', store.db]);
  t.after(() => child.kill());
  const checkName = async (name) => {
    child.stdin.write(`${name}\n`);
    return String(await once(child.stdout, 'data'));
  };
  assert.equal(await checkName('robin'), 'robin\tavailable\n');
  await store.runOk('claim', 'robin', '--owner', '1');
  assert.equal(await checkName('robin'), 'robin\ttaken\n');
  child.stdin.end();
  assert.equal((await waitForExit(child)).status, 1);
});

test('input that cannot be read is an error', async (t) => {
  const store = await createStore(t);
  assertError(await store.run('check', '--file', 'missing.txt'), /missing\.txt: No such file/);
  assertError(await store.runWithInput(Buffer.from('\ufeffkim\n', 'utf16le'), 'check', '-'), /UTF-16/);
  assertError(await store.runWithInput('x'.repeat(2 << 20), 'check', '-'), /line 1 is longer/);
});

test('a closed pipe prints no message, and a full disk is an error', async (t) => {
  const store = await createStore(t);
  const args = ['check', '--db', store.db, '--file', createTempFile(generateNames(100_000).join('\n'))];
  const child = spawnDibs(args);
  child.stdout.destroy();
  const { signal, stderr } = await waitForExit(child);
  assert.deepEqual([signal, stderr], ['SIGPIPE', '']);

  const fullDevice = openSync('/dev/full', 'w');
  t.after(() => closeSync(fullDevice));
  for (const line of [args, ['export', '--db', store.db], ['--help']]) {
    assertError(await runDibs(line, { stdio: ['ignore', fullDevice, 'pipe'] }), /No space left/);
  }
});
