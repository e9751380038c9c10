// A filter in Redis behaves as the same filter in a file does.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { assertError, runDibs, createTempDirectory, runExpectingSuccess } from '../support/dibs.mjs';
import { startRedis } from '../support/redis.mjs';
import { add, assertContains, build, check, generateKeys } from './support.mjs';

const shapes = {
  blocked: ['--items', '20000'],
  'blocked, several blocks a key': ['--items', '20000', '--rate', '1e-6', '--seed', '7'],
  'blocked, in two parts': ['--items', '8000000'],
  'classic, of an odd size': ['--kind', 'classic', '--bits', '150001', '--hashes', '5'],
  'classic, in two parts': ['--kind', 'classic', '--items', '8000000'],
};

async function runFilterJson(...args) {
  return JSON.parse((await runExpectingSuccess(['filter', ...args, '--json'])).stdout);
}

for (const [name, shape] of Object.entries(shapes)) {
  test(`has a file's bits and answers: ${name}`, async (t) => {
    const remote = `${(await startRedis(t)).url}/names`;
    const file = join(createTempDirectory(), 'names');
    for (const filter of [remote, file]) {
      await build(filter, generateKeys('first', 5000), ...shape);
      await add(filter, generateKeys('few', 3));
      await add(filter, generateKeys('many', 12000));
    }
    for (const count of [1, 40, 900, 30000]) {
      const input = generateKeys('few', count) + generateKeys('many', count);
      assert.equal((await check(remote, input)).stdout, (await check(file, input)).stdout);
    }
    const [remoteInfo, fileInfo] = [await runFilterJson('info', remote), await runFilterJson('info', file)];
    assert.deepEqual([remoteInfo.kind, remoteInfo.bits, remoteInfo.hashes], [fileInfo.kind, fileInfo.bits, fileInfo.hashes]);
    assert.ok(Math.abs(remoteInfo.estimated_items / fileInfo.estimated_items - 1) < 0.01);
    await runExpectingSuccess(['filter', 'copy', file, `${remote}-copy`]);
    for (const source of [remote, `${remote}-copy`]) {
      await runExpectingSuccess(['filter', 'copy', source, `${file}.back`]);
      assert.ok(readFileSync(`${file}.back`).equals(readFileSync(file)));
    }
  });
}

test('keeps the documented keys, whose bits GETBIT finds at the explained positions', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names`;
  await build(filter, 'batman\n', '--kind', 'classic', '--bits', '1000', '--hashes', '3');
  const fields = ['build', 'dibs_filter', 'kind', 'bits', 'hashes', 'seed'];
  const [id, ...manifest] = await redis.run('HMGET', 'names', ...fields);
  assert.deepEqual(manifest, ['1', '1', '1000', '3', '0']);
  const part = `names:{${id}.0}`;
  assert.deepEqual(await redis.keys(), ['names', part]);
  assert.equal(await redis.run('STRLEN', part), 125 + 16);
  assert.equal(await redis.run('TTL', part), -1);
  assert.equal(await redis.run('BITCOUNT', part, 0, 124), 3);
  for (const position of (await runFilterJson('explain', filter, 'batman')).positions) {
    assert.equal(await redis.run('GETBIT', part, position), 1);
  }
});

test('checks and adds a thousand keys in a few commands', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names`;
  await build(filter, '', '--items', '6000000');
  await redis.run('CONFIG', 'RESETSTAT');
  await add(filter, generateKeys('name', 1000));
  await assertContains(filter, generateKeys('name', 1000));
  const stats = await redis.run('INFO', 'stats');
  assert.ok(Number(/total_commands_processed:(\d+)/.exec(stats)[1]) < 100, stats);
});

test('concurrent adds lose nothing, bit by bit or in bulk', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names`;
  await build(filter, '', '--items', '1000000');
  const inputs = [50, 50000, 200, 50000, 200, 50000].map((count, i) => generateKeys(`${i}-`, count));
  await Promise.all(inputs.map((input) => add(filter, input)));
  await assertContains(filter, inputs.join(''));
  assert.equal((await redis.keys()).length, 2);
});

test('readers and adders see one whole filter or the next while it is rebuilt', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names`;
  const kept = generateKeys('kept', 40000);
  await build(filter, kept, '--items', '8000000');
  let rebuilding = true;
  const rebuild = async (kind) => {
    for (let seed = 0; seed < 6; seed++) {
      await build(filter, kept, '--kind', kind, '--items', `${7 + seed}000000`, '--seed', `${seed}`);
    }
  };
  const repeat = async (action) => {
    while (rebuilding) await action();
  };
  await Promise.all([
    Promise.all([rebuild('blocked'), rebuild('classic')]).finally(() => (rebuilding = false)),
    repeat(() => assertContains(filter, kept)),
    repeat(() => assertContains(filter, generateKeys('kept', 500))),
    repeat(() => add(filter, generateKeys('extra', 500))),
  ]);
  assert.equal((await redis.keys()).length, 3, 'only the last build is left');
});

test('refuses kinds that Redis cannot hold, and overfilling, with nothing changed', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names`;
  for (const kind of ['counting', 'growing']) {
    const result = await runDibs(['filter', 'build', filter, '--kind', kind], { input: 'a\n' });
    assertError(result, /blocked and classic/);
  }
  assert.deepEqual(await redis.keys(), []);
  await build(filter, generateKeys('name', 1000));
  const before = await runFilterJson('info', filter);
  assertError(await runDibs(['filter', 'add', filter], { input: generateKeys('more', 5000) }), /--force/);
  assert.deepEqual(await runFilterJson('info', filter), before);
});
