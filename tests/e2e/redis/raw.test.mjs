// --raw shares a bitmap with a Node app that uses murmurhash3js, SETBIT and GETBIT.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import murmur from 'murmurhash3js';
import { assertError, runDibs, createTempDirectory, runExpectingSuccess } from '../support/dibs.mjs';
import { startRedis } from '../support/redis.mjs';
import { add, assertContains, build, check, generateKeys } from './support.mjs';

function app(redis, bits = 2 ** 32) {
  const each = (lines, command, ...value) =>
    redis.pipeline(
      lines.trim().split('\n').map((name) => [command, 'taken', murmur.x86.hash32(name) % bits, ...value]),
    );
  return { add: (lines) => each(lines, 'SETBIT', 1), has: (lines) => each(lines, 'GETBIT') };
}

for (const [bits, ...shape] of [[2 ** 32], [100003, '--bits', '100003', '--hashes', '1']]) {
  test(`reads and extends an app's bitmap of ${bits} bits`, async (t) => {
    const redis = await startRedis(t);
    const filter = `${redis.url}/taken?timeout=120`;
    const node = app(redis, bits);
    await node.add(generateKeys('node.', 2000));
    await assertContains(filter, generateKeys('node.', 2000), '--raw', ...shape);

    await add(filter, generateKeys('dibs_', 2000), '--raw', ...shape);
    assert.deepEqual(await node.has(generateKeys('dibs_', 2000)), Array(2000).fill(1));

    const others = generateKeys('other', 2000);
    const found = await node.has(others);
    const expected = others.split('\n').filter((_, index) => found[index]);
    assert.deepEqual((await check(filter, others, '--raw', ...shape)).lines, expected);
    assert.deepEqual(await redis.keys(), ['taken', 'taken:dibs']);
  });
}

test('copies a bitmap that ends early to a file', async (t) => {
  const redis = await startRedis(t);
  const file = join(createTempDirectory(), 'copy');
  await app(redis, 1e8).add(generateKeys('node.', 20));
  await runExpectingSuccess(['filter', 'copy', `${redis.url}/taken`, file, '--raw', '--bits', '100000000']);
  assert.equal((await check(file, generateKeys('node.', 99))).stdout, generateKeys('node.', 20));
});

test('refuses a missing key, a bitmap larger than its shape, and a filter of its own', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/taken`;
  assertError(await runDibs(['filter', 'add', filter, '--raw'], { input: 'a\n' }), /no such key/);
  assertError(await check(filter, 'a\n', '--raw'), /no such key/);
  assert.deepEqual(await redis.keys(), []);

  await redis.run('SETBIT', 'taken', 5000, 1);
  assertError(await check(filter, 'a\n', '--raw', '--bits', '1000'), /more than the 1000 given/);
  await build(`${filter}2`, 'a\n');
  assertError(await check(`${filter}2`, 'a\n', '--raw'), /omit --raw/);
});

test('empty input does not replace a bitmap that is larger than the given shape', async (t) => {
  const redis = await startRedis(t);
  await redis.run('SETBIT', 'taken', 5000, 1);
  assertError(await runDibs(['filter', 'build', `${redis.url}/taken`, '--raw', '--bits', '1000'], { input: '' }), /no keys/);
  assert.equal(await redis.run('GETBIT', 'taken', 5000), 1);
});
