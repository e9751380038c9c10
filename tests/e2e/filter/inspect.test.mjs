import assert from 'node:assert/strict';
import { test } from 'node:test';
import murmur from 'murmurhash3js';
import { assertError, createTempFile } from '../support/dibs.mjs';
import { buildFilter, runFilter, runFilterExpectingSuccess, runFilterJson, generateKeys, kinds } from './support.mjs';

const computePositions = (key) => [0, 0xfba4c795].map((seed) => murmur.x86.hash32(key, seed) % 10);

const formatRow = (positions, on, off) =>
  Array.from({ length: 10 }, (_, at) => (positions.includes(at) ? on : off)).join('');

test("a toy filter's positions are MurmurHash3's, and are drawn", async () => {
  const path = await buildFilter('batman\nsuperman\n', '--bits', '10', '--hashes', '2');
  const set = [...computePositions('batman'), ...computePositions('superman')];
  const row = `   0: ${formatRow(set, '1', '0')}`;
  assert.equal((await runFilterExpectingSuccess(['info', path])).lines.at(-1), row);

  for (const key of ['batman', 'robin', 'alfred', '']) {
    const positions = computePositions(key);
    const values = positions.map((at) => Number(set.includes(at)));
    const present = !values.includes(0);
    assert.deepEqual(await runFilterJson(['explain', path, key]), { key, positions, values, present });

    const { lines } = await runFilterExpectingSuccess(['explain', path, key]);
    assert.deepEqual(lines.slice(-2), [row, `      ${formatRow(positions, '^', ' ').trimEnd()}`]);
  }
});

for (const kind of kinds) {
  test(`explain agrees with check on a ${kind} filter`, async () => {
    const options = ['--kind', kind, '--rate=1e-6', `--items=${kind === 'growing' ? 1 : 3000}`];
    const path = await buildFilter(generateKeys('in', 3000), ...options);
    const found = await runFilterJson(['explain', path, 'in-2999']);
    const { hashes } = await runFilterJson(['info', path]);
    assert.ok(found.present && !found.values.slice(-hashes).includes(0));
    const missed = await runFilterJson(['explain', path, 'out']);
    assert.ok(!missed.present && missed.values.includes(0));
  });
}

test("explain shows a counting filter's counters", async () => {
  const path = await buildFilter('a\na\na\n', '--kind', 'counting');
  assert.deepEqual(new Set((await runFilterJson(['explain', path, 'a'])).values), new Set([3]));
});

test('a key cannot send escape sequences to the terminal', async () => {
  const { lines } = await runFilterExpectingSuccess(['explain', await buildFilter('', '--force'), '\x1b[2J\n']);
  assert.match(lines[0], /\\x1b\[2J\\n$/i);
});

test('a file that is not a filter is named', async () => {
  assertError(await runFilter(['info', createTempFile(generateKeys('a', 99), 'list.txt')]), /list\.txt: .*not a/);
  assertError(await runFilter(['info', await buildFilter('', '--force'), '--bits', '8']), /--raw/);
});
