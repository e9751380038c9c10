// A Redis that may have lost adds is an error, never a wrong "absent".
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { buildFilter, runFilter, runFilterExpectingSuccess, countMatches } from '../filter/support.mjs';
import { assertError, spawnDibs, waitForExit } from '../support/dibs.mjs';
import { startRedis } from '../support/redis.mjs';
import { waitUntil } from '../support/server.mjs';

async function crashAndRestart(redis) {
  await redis.kill();
  await redis.start();
}

for (const options of [['--items', '100'], ['--raw']]) {
  const raw = options.filter((option) => option === '--raw');
  test(`a restart from a snapshot fails every command until a rebuild (${options[0]})`, async (t) => {
    const redis = await startRedis(t);
    const url = `${redis.url}/blocked`;
    const shape = raw.length ? ['--raw', '--bits', '4096'] : [];
    await runFilterExpectingSuccess(['build', url, ...(raw.length ? shape : options)], 'old\n');
    await redis.run('SAVE');
    await runFilterExpectingSuccess(['add', url, ...shape], 'new\n');
    await crashAndRestart(redis);
    for (const args of [['check', url], ['add', url], ['info', url], ['copy', url, await buildFilter('x\n')]]) {
      assertError(await runFilter([...args, ...shape], 'new\n'), /restarted or failed over.*build it again.*allow_data_loss=1/);
    }
    assert.equal(await countMatches(`${url}?allow_data_loss=1`, 'old\nnew\n', ...shape), 1);
    await runFilterExpectingSuccess(['build', url, ...shape], 'old\nnew\n');
    assert.equal(await countMatches(url, 'old\nnew\n', ...shape), 2);
  });
}

for (const [policy, isDurable] of [['always', true], ['everysec', false]]) {
  test(`a restart with appendfsync ${policy} is ${isDurable ? 'accepted' : 'an error'}`, async (t) => {
    const redis = await startRedis(t, '--appendonly', 'yes', '--appendfsync', policy);
    const url = `${redis.url}/blocked`;
    await runFilterExpectingSuccess(['build', url, '--items', '100'], 'old\n');
    await runFilterExpectingSuccess(['add', url], 'new\n');
    await crashAndRestart(redis);
    assert.equal((await runFilter(['check', url], 'new\n')).status, isDurable ? 0 : 2);
  });
}

test('a replica is an error, before and after its promotion', async (t) => {
  const primary = await startRedis(t, '--repl-diskless-sync-delay', '0');
  await runFilterExpectingSuccess(['build', `${primary.url}/blocked`], 'old\n');
  const replica = await startRedis(t, '--replicaof', '127.0.0.1', primary.port);
  await waitUntil(async () => /master_link_status:up/.test(await replica.run('INFO')));
  assertError(await runFilter(['check', `${replica.url}/blocked`], 'old\n'), /is a replica/);
  await replica.run('REPLICAOF', 'NO', 'ONE');
  assertError(await runFilter(['check', `${replica.url}/blocked`], 'old\n'), /failed over/);
});

test('a primary that is demoted without a restart is an error, also after it is promoted again', async (t) => {
  const [first, second] = await Promise.all([0, 1].map(() => startRedis(t, '--repl-diskless-sync-delay', '0')));
  const replicate = async (replica, primary) => {
    await replica.run('REPLICAOF', '127.0.0.1', primary.port);
    await waitUntil(async () => /master_link_status:up/.test(await replica.run('INFO')));
  };
  const url = `${first.url}/blocked`;
  await runFilterExpectingSuccess(['build', url, '--items', '100'], 'old\n');
  await replicate(second, first);
  await second.run('REPLICAOF', 'NO', 'ONE');
  await runFilterExpectingSuccess(['add', url], 'new\n');
  await replicate(first, second);
  assertError(await runFilter(['check', url], 'new\n'), /is a replica/);
  await first.run('REPLICAOF', 'NO', 'ONE');
  assertError(await runFilter(['check', url], 'new\n'), /failed over/);
});

test('a running check fails when Redis restarts from a snapshot', async (t) => {
  const redis = await startRedis(t);
  const url = `${redis.url}/blocked`;
  await runFilterExpectingSuccess(['build', url, '--items', '100'], 'old\n');
  await redis.run('SAVE');
  await runFilterExpectingSuccess(['add', url], 'new\n');
  const child = spawnDibs(['filter', 'check', url]);
  const exit = waitForExit(child);
  child.stdin.write('new\n');
  await once(child.stdout, 'data');
  await crashAndRestart(redis);
  child.stdin.end('new\n');
  assert.match((await exit).stderr, /restarted or failed over/);
});

test('a build with allow_data_loss=1 still protects other clients, and a copy accepts a restart', async (t) => {
  const redis = await startRedis(t);
  const url = `${redis.url}/blocked`;
  await runFilterExpectingSuccess(['build', `${url}?allow_data_loss=1`], 'old\n');
  await redis.run('SAVE');
  await crashAndRestart(redis);
  assertError(await runFilter(['check', url], 'old\n'), /restarted/);
  await runFilterExpectingSuccess(['copy', `${url}?allow_data_loss=1`, url]);
  assert.equal(await countMatches(url, 'old\n'), 1);
});

test('a user without INFO changes nothing, unless the URL allows data loss', async (t) => {
  const redis = await startRedis(t);
  await redis.run('ACL', 'SETUSER', 'writer', 'on', '>secret', '~*', '+@all', '-info');
  const url = `redis://writer:secret@127.0.0.1:${redis.port}/blocked`;
  assertError(await runFilter(['build', url], 'old\n'), /\+info.*allow_data_loss=1/);
  assert.deepEqual(await redis.keys(), []);
  await runFilterExpectingSuccess(['build', `${url}?allow_data_loss=1`, '--items', '100'], 'old\n');
  assertError(await runFilter(['add', url], 'new\n'), /\+info/);
  assert.equal(await countMatches(url, 'old\nnew\n'), 1);
});

test('a filter without server records is readable, and is protected after an add', async (t) => {
  const redis = await startRedis(t);
  const url = `${redis.url}/blocked`;
  await runFilterExpectingSuccess(['build', url, '--items', '100'], 'old\n');
  assert.equal(await redis.run('HDEL', 'blocked', 'server.0'), 1);
  assert.equal(await countMatches(url, 'old\n'), 1);
  await runFilterExpectingSuccess(['add', url], 'new\n');
  await redis.run('SAVE');
  await crashAndRestart(redis);
  assertError(await runFilter(['check', url], 'new\n'), /restarted/);
});
