import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { assertError, waitForExit, createTempFile, spawnDibs } from '../support/dibs.mjs';
import { buildFilter, runFilter, runFilterExpectingSuccess, runFilterJson, generateKeys, kinds, countMatches, createFilterPath } from './support.mjs';

const largeCapacity = ['--items', '100000', '--rate', '1e-6'];

async function assertRefusedUnchanged(path, args, input, cause) {
  const before = readFileSync(path);
  assertError(await runFilter(args, input), cause);
  assert.ok(readFileSync(path).equals(before));
}

for (const kind of kinds) {
  test(`adds to one ${kind} filter at once lose nothing`, async () => {
    const path = await buildFilter('', '--kind', kind, ...largeCapacity);
    const lists = Array.from({ length: 12 }, (_, writer) => generateKeys(`writer${writer}`, 2000));
    await Promise.all(lists.map((list) => runFilterExpectingSuccess(['add', path], list)));
    assert.equal(await countMatches(path, lists.join('')), 24_000);
    assert.deepEqual(readdirSync(dirname(path)), ['filter.dibs']);
  });
}

test('adds, removes and merges into one file at once lose nothing', async () => {
  const options = ['--kind', 'counting', ...largeCapacity];
  const writers = ['a', 'b', 'c', 'd'];
  const generateLists = (what) => writers.map((writer) => generateKeys(what + writer, 500));
  const path = await buildFilter(generateLists('old').join(''), ...options);
  const others = await Promise.all(generateLists('merged').map((list) => buildFilter(list, ...options)));
  await Promise.all([
    ...generateLists('added').map((list) => runFilterExpectingSuccess(['add', path], list)),
    ...generateLists('old').map((list) => runFilterExpectingSuccess(['remove', path], list)),
    ...others.map((other) => runFilterExpectingSuccess(['merge', path, path, other])),
  ]);
  assert.equal(await countMatches(path, [...generateLists('added'), ...generateLists('merged')].join('')), 4000);
  assert.equal(await countMatches(path, generateLists('old').join('')), 0);
});

test('an add that waits for input blocks no other writer, and survives a rebuild', async () => {
  const path = await buildFilter('', ...largeCapacity);
  const slow = spawnDibs(['filter', 'add', path]);
  const result = waitForExit(slow);
  slow.stdin.write('slow\n');
  await runFilterExpectingSuccess(['build', path, '--kind', 'classic', ...largeCapacity], 'rebuilt\n');
  await runFilterExpectingSuccess(['add', path], 'quick\n');
  slow.stdin.end();
  assert.equal((await result).status, 0);
  assert.equal(await countMatches(path, 'slow\nrebuilt\nquick\n'), 3);
});

test('an input larger than the key buffer is added whole', async () => {
  const list = generateKeys('x'.repeat(400), 50_000);
  const path = await buildFilter('', ...largeCapacity);
  await runFilterExpectingSuccess(['add', path], list);
  assert.equal(await countMatches(path, list), 50_000);
});

test('overfilling is refused unless forced; duplicates use no capacity', async () => {
  const path = await buildFilter(generateKeys('first', 1000));
  await runFilterExpectingSuccess(['add', path], generateKeys('first', 1000).repeat(5));
  await assertRefusedUnchanged(path, ['add', path], generateKeys('more', 1000), /overfull.*--force/);

  assert.ok((await runFilterJson(['add', path, '--force'], generateKeys('more', 1000))).current_rate > 0.02);
  await runFilterExpectingSuccess(['add', path], generateKeys('more', 1000));
});

test('a growing filter is never overfull', async () => {
  const path = await buildFilter('one\n', '--kind', 'growing');
  const info = await runFilterJson(['add', path], generateKeys('more', 50_000));
  assert.ok(info.layers > 1 && info.current_rate <= 0.01);
});

test('a failed add changes and creates nothing', async () => {
  const path = await buildFilter('', ...largeCapacity);
  await assertRefusedUnchanged(path, ['add', path, createTempFile('a\n'), createFilterPath()], '', /No such file/);
  const missing = createFilterPath();
  assertError(await runFilter(['add', missing], 'a\n'), /No such file/);
  assert.ok(!existsSync(missing));
});

test('remove undoes one add a line, and reports absent keys', async () => {
  const path = await buildFilter('twice\ntwice\nonce\nkept\n', '--kind', 'counting', ...largeCapacity);
  const result = await runFilter(['remove', path], 'twice\nonce\nnever\n');
  assert.equal(result.status, 1);
  assert.match(result.stderr, /did not hold 1 of the keys/);
  assert.equal((await runFilter(['check', path], 'twice\nonce\nkept\n')).stdout, 'twice\nkept\n');
});

test('only a counting filter can remove', async () => {
  for (const kind of ['blocked', 'classic', 'growing']) {
    const path = await buildFilter('a\n', '--kind', kind);
    await assertRefusedUnchanged(path, ['remove', path], 'a\n', new RegExp(`${kind}.*counting`));
  }
});

for (const kind of ['blocked', 'classic', 'counting']) {
  test(`${kind} filters unite and intersect`, async () => {
    const inputs = await Promise.all(
      ['a\nall\n', 'b\nall\n', 'c\nall\n'].map((list) => buildFilter(list, '--kind', kind, ...largeCapacity)),
    );
    const out = createFilterPath();
    const queries = 'a\nb\nc\nd\nall\n';
    await runFilterExpectingSuccess(['merge', out, ...inputs]);
    assert.equal((await runFilter(['check', out], queries)).stdout, 'a\nb\nc\nall\n');
    await runFilterExpectingSuccess(['merge', out, ...inputs, '--intersect']);
    assert.equal((await runFilter(['check', out], queries)).stdout, 'all\n');
  });
}

test('a refused merge says what differs', async () => {
  const shape = { kind: 'classic', bits: 1024, hashes: 8, seed: 0 };
  const make = (fields) => buildFilter('a\n', ...Object.entries(fields).map(([k, v]) => `--${k}=${v}`));
  const path = await make(shape);
  for (const [field, value] of Object.entries({ kind: 'blocked', bits: 99, hashes: 3, seed: 5 })) {
    const args = ['merge', path, path, await make({ ...shape, [field]: value })];
    await assertRefusedUnchanged(path, args, '', new RegExp(`differ in ${field}.*${value}`));
  }
  const growing = await buildFilter('a\n', '--kind', 'growing');
  await assertRefusedUnchanged(path, ['merge', path, growing, growing], '', /growing/);
});

test('a union that would be overfull is refused unless forced', async () => {
  const [one, other] = [await buildFilter(generateKeys('a', 1000)), await buildFilter(generateKeys('b', 1000))];
  await assertRefusedUnchanged(one, ['merge', one, one, other], '', /overfull/);
  await runFilterExpectingSuccess(['merge', one, one, other, '--force']);
  assert.equal(await countMatches(one, generateKeys('a', 1000) + generateKeys('b', 1000)), 2000);
});

test('a copy has the same bytes, even onto itself', async () => {
  const path = await buildFilter(generateKeys('a', 1000));
  const copy = createFilterPath();
  await runFilterExpectingSuccess(['copy', path, copy]);
  await runFilterExpectingSuccess(['copy', copy, copy]);
  assert.ok(readFileSync(copy).equals(readFileSync(path)));
});
