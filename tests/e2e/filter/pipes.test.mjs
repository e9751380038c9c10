import assert from 'node:assert/strict';
import { once } from 'node:events';
import { openSync, readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { test } from 'node:test';
import { assertError, createTempFile, parseJsonLines, spawnDibs, waitForExit } from '../support/dibs.mjs';
import { buildFilter, runFilter, runFilterExpectingSuccess, runFilterJson, generateKeys, countMatches, createFilterPath } from './support.mjs';

const exact = ['--rate', '1e-9'];

test('check selects, inverts, counts and exits as grep does', async () => {
  const path = await buildFilter('a\nc\n', ...exact);
  for (const [options, input, status, stdout] of [
    [[], 'a\nb\nc\na\n', 0, 'a\nc\na\n'],
    [['-v'], 'a\nb\nc\n', 0, 'b\n'],
    [['-c'], 'a\nb\nc\n', 0, '2\n'],
    [['-vc'], 'a\nb\nc\n', 0, '1\n'],
    [['-c', '--json'], 'a\nb\n', 0, '{"count":1}\n'],
    [[], 'b\n', 1, ''],
    [['-v'], 'a\n', 1, ''],
    [['-c'], '', 1, '0\n'],
  ]) {
    const result = await runFilter(['check', path, ...options], input);
    assert.deepEqual([result.status, result.stdout], [status, stdout], options.join(' '));
  }
});

test('keys are bytes of any length, and lines come out as they went in', async () => {
  const long = 'x'.repeat(3_000_000);
  const latin1 = (text) => Buffer.from(text, 'latin1');
  const path = await buildFilter(latin1(`crlf\r\nnul\0byte\n\n\xff\n ${long}\nlast`), ...exact);
  const queries = `crlf\nnul\nnul\0byte\r\n\n\xff\n\xfd\n ${long}\n${long}\nCRLF\nlast`;
  const { bytes } = await runFilter(['check', path], latin1(queries));
  assert.ok(bytes.equals(latin1(`crlf\nnul\0byte\r\n\n\xff\n ${long}\nlast\n`)));
});

test('lines of every length are printed unchanged', async () => {
  const lines = Array.from({ length: 9000 }, (_, index) => `${'y'.repeat(index % 70)}${index}\n`);
  const expected = lines.filter((_, index) => index % 3 === 0).join('');
  const path = await buildFilter(expected, ...exact);
  assert.equal((await runFilter(['check', path], lines.join(''))).stdout, expected);
});

test('gzip, a byte-order mark and CR line endings give the keys of the plain file', async () => {
  const plain = readFileSync(await buildFilter('evil\nworse\n'));
  for (const content of [gzipSync('evil\nworse\n'), '\ufeffevil\r\nworse', 'evil\rworse\r']) {
    assert.deepEqual(readFileSync(await buildFilter(content)), plain);
    assert.deepEqual(readFileSync(await buildFilter('', createTempFile(content))), plain);
  }
});

test('input that is not a list of keys is rejected by name, and the filter is unchanged', async () => {
  const path = await buildFilter('evil\n', '--items', '100');
  const before = readFileSync(path);
  for (const [content, cause] of [
    [Buffer.from('\ufeffa\n', 'utf16le'), /UTF-16/],
    [Buffer.from('evil.example\n', 'utf16le'), /UTF-16/],
    [Buffer.from('\0\0\xfe\xff\0\0\0a', 'latin1'), /UTF-32/],
    [Buffer.from('\xfd7zXZ\0\0', 'latin1'), /xz/],
    [gzipSync('evil\nworse\n').subarray(0, -4), /truncated/],
    [before, /a dibs filter/],
  ]) {
    for (const args of [['build', path], ['add', path], ['check', path], ['uniq']]) {
      assertError(await runFilter(args, content), cause);
    }
  }
  assert.deepEqual(readFileSync(path), before);
});

test('empty input replaces no filter unless forced, and creates only one sized for later adds', async () => {
  const path = await buildFilter('evil\n');
  assertError(await runFilter(['build', path], ''), /no keys.*--force/);
  assertError(await runFilter(['build', path, '--items', '10'], ''), /no keys/);
  assertError(await runFilter(['build', createFilterPath()], ''), /no keys/);
  assertError(await runFilter(['build', path], '\n\r\n'), /no keys/);
  assert.equal(await countMatches(path, 'evil\n'), 1);
  await runFilterExpectingSuccess(['build', createFilterPath(), '--items', '10'], '');
  await runFilterExpectingSuccess(['build', path, '--force'], '');
  assert.equal(await countMatches(path, 'evil\n'), 0);
});

test('a saturated filter reports no item count', async () => {
  for (const kind of ['blocked', 'classic', 'counting']) {
    const path = await buildFilter(generateKeys('key', 100_000), '--kind', kind, '--items', '10', '--force');
    const info = await runFilterJson(['info', path]);
    assert.deepEqual([info.estimated_items, info.saturated], [null, true]);
    assert.match((await runFilterExpectingSuccess(['info', path])).stdout, /saturated/);
  }
});

test('--json prints one object per line', async () => {
  const input = 'say "hi"\\\r\nnul\0é\n';
  const expected = [{ key: 'say "hi"\\' }, { key: 'nul\0é' }];
  const path = await buildFilter(input, ...exact);
  assert.deepEqual(parseJsonLines(await runFilter(['check', path, '--json'], `no\n${input}`)), expected);
  assert.deepEqual(parseJsonLines(await runFilter(['uniq', '--json'], input + input)), expected);
});

test('uniq keeps first occurrences in order, across files and as it grows', async () => {
  assert.equal((await runFilter(['uniq'], 'b\na\nb\r\n\na\n\nc')).stdout, 'b\na\n\nc\n');
  const files = [createTempFile(generateKeys('k', 60_000)), createTempFile(generateKeys('k', 100_000))];
  const { stdout } = await runFilterExpectingSuccess(['uniq', ...files, '--items', '1']);
  assert.ok(stdout === generateKeys('k', 100_000));
  assertError(await runFilter(['uniq', '--rate', '1'], 'a\n'), /--rate/);
});

const streaming = {
  check: async () => ['filter', 'check', '-v', await buildFilter('', '--force')],
  uniq: async () => ['filter', 'uniq'],
};

for (const [name, command] of Object.entries(streaming)) {
  test(`${name} answers whenever its input pauses, even in mid-line`, async () => {
    const child = spawnDibs(await command());
    for (const [sent, expected] of [
      ['one\n', 'one\n'],
      ['two\nthr', 'two\n'],
      ['ee\n', 'three\n'],
    ]) {
      child.stdin.write(sent);
      assert.equal(String(await once(child.stdout, 'data')), expected);
    }
    child.stdin.end();
    assert.equal((await waitForExit(child)).status, 0);
  });

  test(`${name} stops quietly on a closed pipe, with input still open`, async () => {
    const child = spawnDibs(await command());
    const result = waitForExit(child);
    await once(child.stdout.destroy(), 'close');
    child.stdin.write('one\n');
    const { signal, stderr } = await result;
    assert.deepEqual([signal, stderr], ['SIGPIPE', '']);
  });

  test(`${name} reports a full disk`, async () => {
    const stdio = ['ignore', openSync('/dev/full', 'w'), 'pipe'];
    const child = spawnDibs([...(await command()), createTempFile('a\n')], { stdio });
    assertError(await waitForExit(child), /No space left/);
  });
}
