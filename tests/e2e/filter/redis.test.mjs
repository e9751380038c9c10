// What the commands add to filters in Redis; the storage itself is tested in ../redis/.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import murmur from 'murmurhash3js';
import { assertError, waitForExit, spawnDibs } from '../support/dibs.mjs';
import { startRedis } from '../support/redis.mjs';
import { waitUntil } from '../support/server.mjs';
import { buildFilter, runFilter, runFilterExpectingSuccess, runFilterJson, generateKeys, countMatches, createFilterPath } from './support.mjs';

for (const kind of ['blocked', 'classic']) {
  test(`every command treats a ${kind} filter in Redis as it does a file`, async (t) => {
    const url = `${(await startRedis(t)).url}/names`;
    const path = createFilterPath();
    const options = ['--kind', kind, '--items', '300'];
    const other = await buildFilter(generateKeys('c', 100), ...options);
    const queries = generateKeys('a', 2000) + generateKeys('b', 2000) + generateKeys('c', 2000);
    const outputs = [];
    for (const location of [url, path]) {
      const steps = [
        await runFilterExpectingSuccess(['build', location, ...options], generateKeys('a', 100)),
        await runFilterExpectingSuccess(['add', location], generateKeys('b', 100)),
        await runFilterExpectingSuccess(['merge', location, other, location]),
        await runFilterExpectingSuccess(['check', location], queries),
        await runFilterExpectingSuccess(['info', location]),
        await runFilterExpectingSuccess(['explain', location, 'b-1']),
        await runFilterExpectingSuccess(['explain', location, 'absent', '--json']),
      ];
      outputs.push(steps.map((step) => step.stdout));
    }
    assert.deepEqual(outputs[0], outputs[1]);

    const copy = createFilterPath();
    await runFilterExpectingSuccess(['copy', url, copy]);
    assert.ok(readFileSync(copy).equals(readFileSync(path)));
    assertError(await runFilter(['remove', url], 'a-1\n'), /counting/);
  });
}

test('overfilling is refused with no bit set, unless forced', async (t) => {
  const url = `${(await startRedis(t)).url}/names`;
  const before = await runFilterJson(['build', url], generateKeys('first', 1000));
  await runFilterExpectingSuccess(['add', url], generateKeys('first', 1000).repeat(5));
  assertError(await runFilter(['add', url], generateKeys('more', 1000)), /overfull/);
  assert.equal((await runFilterJson(['info', url])).fill, before.fill);
  assert.ok((await runFilterJson(['add', url, '--force'], generateKeys('more', 1000))).current_rate > 0.02);
});

test('add and check keep up with inputs that stay open', async (t) => {
  const url = `${(await startRedis(t)).url}/names`;
  await runFilterExpectingSuccess(['build', url, '--items', '100'], '');
  const [add, check] = [spawnDibs(['filter', 'add', url]), spawnDibs(['filter', 'check', url])];
  add.stdin.write('news\n');
  await waitUntil(() => countMatches(url, 'news\n'));
  check.stdin.write('other\nnews\n');
  assert.equal(String(await once(check.stdout, 'data')), 'news\n');
  for (const child of [add, check]) {
    child.stdin.end();
    assert.equal((await waitForExit(child)).status, 0);
  }
});

test("--raw takes another program's bitmap through every command", async (t) => {
  const redis = await startRedis(t);
  const url = `${redis.url}/bitmap`;
  const raw = ['--raw', '--bits', '1000003'];
  const bit = (key) => murmur.x86.hash32(key) % 1000003;
  await redis.run('SETBIT', 'bitmap', bit('batman'), 1);

  await runFilterExpectingSuccess(['add', url, ...raw], 'robin\n');
  assert.equal(await redis.run('GETBIT', 'bitmap', bit('robin')), 1);
  assert.equal(await countMatches(url, 'batman\nrobin\njoker\n', ...raw), 2);
  assert.deepEqual((await runFilterJson(['explain', url, 'joker', ...raw])).positions, [bit('joker')]);
  assert.equal((await runFilterJson(['info', url, ...raw])).estimated_items, 2);

  const copy = createFilterPath();
  await runFilterExpectingSuccess(['copy', url, copy, ...raw]);
  assert.equal(await countMatches(copy, 'batman\nrobin\njoker\n'), 2);
  await runFilterExpectingSuccess(['build', `${redis.url}/new`, ...raw], 'alfred\n');
  assert.equal(await redis.run('GETBIT', 'new', bit('alfred')), 1);
});

test('a raw bitmap is written only in the shape that the options give', async (t) => {
  const redis = await startRedis(t);
  const url = `${redis.url}/bitmap`;
  const shape = ['--bits', '9001', '--hashes', '3', '--seed', '5'];
  const path = await buildFilter(generateKeys('a', 100), ...shape);
  for (const args of [
    ['copy', path, url],
    ['merge', url, path, path],
  ]) {
    assertError(await runFilter([...args, '--raw']), /--bits 9001 --hashes 3 --seed 5/);
    assert.deepEqual(await redis.keys(), []);
    await runFilterExpectingSuccess([...args, '--raw', ...shape]);
    assert.equal(await countMatches(url, generateKeys('a', 100), '--raw', ...shape), 100);
    await redis.run('FLUSHALL');
  }
});

test('no mistake shows the password', async (t) => {
  const { port } = await startRedis(t, '--requirepass', 'sesame');
  const location = `:sesame@127.0.0.1:${port}/names`;
  const url = `redis://${location}`;
  await runFilterExpectingSuccess(['build', url], 'a\n');
  const path = await buildFilter(generateKeys('a', 5000));
  for (const args of [
    ['check', path, url],
    ['check', path, `reddis://${location}`],
    ['check', `reddis://${location}`],
    ['merge', url, url, path],
    ['add', url],
    ['build', url, '--items', '1'],
    ['build', url, '--kind', 'counting'],
  ]) {
    const { status, stderr } = await runFilter(args, generateKeys('a', 5000));
    assert.equal(status, 2, args.join(' '));
    assert.doesNotMatch(stderr, /sesame/);
  }
});
