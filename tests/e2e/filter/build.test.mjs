import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { openSync, readFileSync, readSync, readdirSync, statSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { assertError, waitForExit, createTempFile, createTempDirectory, spawnDibs, runExpectingSuccess } from '../support/dibs.mjs';
import { buildFilter, runFilter, runFilterExpectingSuccess, runFilterJson, generateKeys, kinds, countMatches, createFilterPath } from './support.mjs';

for (const kind of kinds) {
  test(`a ${kind} filter finds every key, and keeps its rate`, async () => {
    const path = await buildFilter(generateKeys('in', 30_000), '--kind', kind);
    assert.equal(await countMatches(path, generateKeys('in', 30_000)), 30_000);
    assert.ok((await countMatches(path, generateKeys('out', 100_000))) <= 1000 + 5 * Math.sqrt(1000));

    const info = await runFilterJson(['info', path]);
    assert.equal(info.kind, kind);
    assert.ok(Math.abs(info.estimated_items - 30_000) < 900);
  });

  test(`a ${kind} filter is the same whether its keys are counted or declared`, async () => {
    const options = ['--kind', kind, '--seed', '7', '--rate', '1e-5'];
    const list = generateKeys('in', 30_000);
    const declared = readFileSync(await buildFilter(list, ...options, '--items', '30000'));
    assert.ok(readFileSync(await buildFilter(list, ...options)).equals(declared));
    assert.ok(readFileSync(await buildFilter('', createTempFile(list), ...options)).equals(declared));
  });

  test(`a ${kind} filter built from no keys is valid and matches nothing`, async () => {
    const result = await runFilter(['check', await buildFilter('', '--kind', kind, '--force')], `\n${generateKeys('a', 999)}`);
    assert.deepEqual([result.status, result.stdout, result.stderr], [1, '', '']);
  });

  test(`a ${kind} filter takes a rate of 0.99 for three keys`, async () => {
    const path = await buildFilter('a\nb\nc\n', '--kind', kind, '--rate', '0.99', '--items', '3');
    assert.equal(await countMatches(path, 'a\nb\nc\n'), 3);
  });
}

test('files and standard input are read in turn, and never run together', async () => {
  const path = await buildFilter('b', createTempFile('a'), '-', createTempFile('c'), '--rate', '1e-9');
  assert.equal((await runFilter(['check', path], 'a\nab\nb\nbc\nc\n')).stdout, 'a\nb\nc\n');
});

test('a file on standard input is read from its current offset', async () => {
  const input = openSync(createTempFile('header\na\nb\n'));
  readSync(input, Buffer.alloc('header\n'.length));
  const path = createFilterPath();
  await runExpectingSuccess(['filter', 'build', path, '--rate', '1e-9'], { stdio: [input, 'pipe', 'pipe'] });
  assert.equal((await runFilter(['check', path], 'header\na\nb\n')).stdout, 'a\nb\n');
});

test('at exactly 2^32 bits an absent key is absent', async () => {
  const path = await buildFilter('batman\n', '--kind=classic', `--bits=${2 ** 32}`, '--hashes=1');
  assert.equal((await runFilter(['check', path], 'batman\nrobin\n')).stdout, 'batman\n');
  truncateSync(path);
});

test('a fixed size is blocked where it can be, and otherwise classic', async () => {
  const getKind = async (...size) => (await runFilterJson(['build', createFilterPath(), ...size], 'a\n')).kind;
  assert.equal(await getKind('--bits', '1024', '--hashes', '8'), 'blocked');
  assert.equal(await getKind('--bits', '10', '--hashes', '2'), 'classic');
});

test('plan gives the size that build makes', async () => {
  const size = ['--items', '5000', '--rate', '0.001'];
  const plan = await runFilterJson(['plan', ...size]);
  const info = await runFilterJson(['build', createFilterPath(), ...size], '');
  assert.deepEqual([plan.bits, plan.hashes, plan.bytes], [info.bits, info.hashes, info.bytes]);
  assert.ok(plan.expected_rate <= 0.001);
});

test('ten billion keys at 1e-9 take about 57 GB', async () => {
  const size = ['--items', '10000000000', '--rate', '1e-9'];
  // The layout needs 57; making up for keys that share a 64-bit hash adds a little.
  assert.match((await runFilterExpectingSuccess(['plan', ...size])).stdout, /\(5[6-9](\.\d)? GB\)/);
  assertError(await runFilter(['plan', ...size, '--kind', 'classic']), /blocked/);
  assertError(await runFilter(['plan']), /--items/);
});

test('bad options are refused by name, and make no file', async () => {
  const directory = createTempDirectory();
  for (const [options, cause] of [
    ...['0', '1', '-0.5', '2', 'nan', '1%'].map((rate) => [[`--rate=${rate}`], /--rate/]),
    [['--items=-1'], /--items/],
    [['--items', '9000000000000000000'], /9000000000000000000 keys/],
    [['--kind', 'cuckoo'], /--kind/],
    [['--bits', '100'], /--hashes/],
    [['--bits', '100', '--hashes', '2', '--kind', 'blocked'], /512/],
    [['--bits', '4294967297', '--hashes', '1', '--kind', 'classic'], /2\^32/],
    [['--bits', '512', '--hashes', '8', '--kind', 'growing'], /growing/],
    [['--kind', 'classic', '--seed', '4294967296'], /--seed/],
    [['--raw'], /redis:\/\//],
    [[join(directory, 'missing.txt')], /missing\.txt: No such file/],
    [['--items', '10'], /overfull.*more --items.*--force/],
    [['--bits=100', '--hashes=2', '--rate=0.01', '--items=2000'], /overfull.*more --bits/],
  ]) {
    assertError(await runFilter(['build', join(directory, 'f'), ...options], generateKeys('a', 2000)), cause);
  }
  assert.deepEqual(readdirSync(directory), []);
});

test('a growing filter is overfull once keys share hashes too often', async () => {
  const options = ['--kind', 'growing', '--items', '1', '--rate', '1e-15'];
  assertError(await runFilter(['build', createFilterPath(), ...options], generateKeys('a', 50_000)), /higher --rate/);
});

test('a size that cannot be allocated is refused, and the old filter stays', async () => {
  const path = await buildFilter('a\n');
  const before = readFileSync(path);
  // The limit is set on the running process, since a sanitizer cannot start under one.
  const child = spawnDibs(['filter', 'build', path, '--kind', 'counting', '--rate', '1e-12']);
  const exit = waitForExit(child);
  await new Promise((read) => child.stdin.write('\n'.repeat(2_000_000), read));
  const [, kilobytes] = /VmSize:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'));
  execFileSync('prlimit', [`--pid=${child.pid}`, `--as=${kilobytes * 1024 + 45e6}`]);
  child.stdin.end();
  assertError(await exit, /cannot create a filter of \d+ bytes: not enough memory/);
  assert.ok(readFileSync(path).equals(before));
  assert.deepEqual(readdirSync(dirname(path)), ['filter.dibs']);
});

test('only a filter or an empty file is overwritten', async () => {
  const path = await buildFilter('a\n');
  for (const content of ['d', 'dibs\n', generateKeys('precious', 1000)]) {
    const list = createTempFile(content);
    for (const args of [
      ['build', list, path],
      ['merge', list, path],
      ['copy', path, list],
    ]) {
      assertError(await runFilter(args), /not a filter/);
    }
    assert.equal(readFileSync(list, 'utf8'), content);
  }
  assertError(await runFilter(['build', dirname(path)], 'a\n'), /not a filter/);
  assertError(await runFilter(['build', '-'], 'a\n'), /path/);
  await runFilterExpectingSuccess(['build', createTempFile('')], 'a\n');
});

test('a truncated filter is rejected, and can be rebuilt', async () => {
  const path = await buildFilter(generateKeys('a', 1000));
  truncateSync(path, statSync(path).size - 1);
  assertError(await runFilter(['check', path], 'a-1\n'), /truncated/);
  await runFilterExpectingSuccess(['build', path], 'b\n');
  assert.equal(await countMatches(path, 'b\n'), 1);
});
