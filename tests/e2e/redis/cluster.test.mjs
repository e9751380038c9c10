// Filters on a cluster of three nodes, entered through any of them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertError } from '../support/dibs.mjs';
import { startCluster } from '../support/redis.mjs';
import { add, assertContains, build, check, generateKeys } from './support.mjs';

async function listKeyLocations(nodes) {
  const lists = await Promise.all(nodes.map((node) => node.keys()));
  return lists.flatMap((list, index) => list.map((key) => ({ key, node: nodes[index] })));
}

test("a filter past one key's 512 MB spreads over the nodes, and needs them all", async (t) => {
  const nodes = await startCluster(t);
  const [first, second, third] = nodes.map((node) => `${node.url}/names?timeout=120`);
  await build(first, generateKeys('built', 5000), '--items', '450000000');
  let bytes = 0;
  for (const node of nodes) {
    const parts = (await node.keys()).filter((key) => key !== 'names');
    assert.ok(parts.length > 0);
    for (const length of await node.pipeline(parts.map((key) => ['STRLEN', key]))) bytes += length;
  }
  assert.ok(bytes > 2 ** 29);

  await add(second, generateKeys('added', 5000));
  await assertContains(third, generateKeys('built', 5000) + generateKeys('added', 5000));
  assert.equal((await check(third, generateKeys('absent', 5000))).status, 1);
  await nodes[0].kill();
  assertError(await check(third, generateKeys('built', 5000)), /cannot connect/);
});

test('keys with braces work, in bulk too, and a rebuild leaves no stale keys', async (t) => {
  const nodes = await startCluster(t);
  for (const key of ['plain', '{tag}names', 'open{', 'empty{}', '}']) {
    const filter = `${nodes[0].url}/${encodeURIComponent(key)}`;
    await build(filter, '', '--items', '8000000');
    await build(filter, '', '--items', '8000000', '--force');
    await add(filter, generateKeys('name', 20000));
    await assertContains(filter, generateKeys('name', 20000));
  }
  assert.equal((await listKeyLocations(nodes)).length, 5 * 3);
});

test('follows keys whose slots are half-way to another node', async (t) => {
  const nodes = await startCluster(t);
  const filter = `${nodes[0].url}/names`;
  await build(filter, generateKeys('built', 100), '--items', '6000000');
  for (const { key, node: from } of await listKeyLocations(nodes)) {
    const to = nodes.find((node) => node !== from);
    const slot = await from.run('CLUSTER', 'KEYSLOT', key);
    await to.run('CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id);
    await from.run('CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id);
    await from.run('MIGRATE', '127.0.0.1', to.port, key, 0, 60000);
  }
  await add(filter, generateKeys('added', 100));
  await assertContains(filter, generateKeys('built', 100) + generateKeys('added', 100));
  await build(filter, 'rebuilt\n', '--items', '1000');
  assert.deepEqual((await check(filter, 'built1\nrebuilt\n')).lines, ['rebuilt']);
});
