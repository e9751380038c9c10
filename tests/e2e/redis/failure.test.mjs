// What filter commands do about passwords, other programs' keys, lost keys and absent servers.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertError, runDibs, waitForExit, spawnDibs } from '../support/dibs.mjs';
import { startRedis } from '../support/redis.mjs';
import { waitUntil } from '../support/server.mjs';
import { assertContains, build, check, generateKeys } from './support.mjs';

const runCommand = (command, filter, input = 'a\n') => runDibs(['filter', command, filter], { input });

test('authenticates by password or as an ACL user, and never shows a password', async (t) => {
  const redis = await startRedis(t);
  const at = (credentials) => `redis://${credentials}127.0.0.1:${redis.port}/app:names`;
  const permissions = ['~app:*', '+@read', '+@write', '+eval', '+asking', '+info', '+select'];
  await redis.run('ACL', 'SETUSER', 'writer', 'on', '>s3cret', ...permissions);
  await redis.run('ACL', 'SETUSER', 'reader', 'on', '>s3cret', '~app:*', '+@read', '+info');
  await redis.run('CONFIG', 'SET', 'requirepass', 's3cret/@:%');

  await build(at('writer:s3cret@'), 'a\n', '--items', '100');
  assert.equal((await runCommand('add', at('writer:s3cret@'), 'b\n')).status, 0);
  await assertContains(at('reader:s3cret@'), 'a\nb\n');
  await assertContains(at(':s3cret%2F@:%25@'), 'a\nb\n');
  for (const [command, credentials, cause] of [
    ['check', '', /requires a password/],
    ['check', ':s3cret-not@', /refused the user name or password/],
    ['check', 'nobody:s3cret@', /refused the user name or password/],
    ['check', ':s3cret/@:%25@', /%2F/],
    ['add', 'reader:s3cret@', /NOPERM/],
    ['build', 'reader:s3cret@', /NOPERM/],
  ]) {
    const result = await runCommand(command, at(credentials));
    assertError(result, cause);
    assert.doesNotMatch(result.stderr, /s3cret/);
  }
  const info = await runCommand('info', at('reader:s3cret@'));
  assert.equal(info.status, 0);
  assert.doesNotMatch(info.stdout + info.stderr, /s3cret/);
});

test('uses the database and the odd key that the URL names', async (t) => {
  const redis = await startRedis(t);
  const key = 'a b/ü?@%s\r\n{';
  await build(`${redis.url}/3/${encodeURIComponent(key)}`, 'a\n');
  assert.deepEqual(await redis.pipeline([['SELECT', 3], ['TYPE', key]]), ['OK', 'hash']);
  assert.deepEqual(await redis.keys(), []);
  await assertContains(`${redis.url}/${encodeURIComponent(key)}?db=3`, 'a\n');
  assertError(await check(`${redis.url}/99/names`, 'a\n'), /database 99/);
  assertError(await check(`${redis.url}/3`, 'a\n'), /names no key/);
});

test('refuses rediss:// by name, without connecting', async (t) => {
  const redis = await startRedis(t);
  for (const command of ['build', 'check']) {
    assertError(await runCommand(command, `rediss://127.0.0.1:${redis.port}/names`), /rediss:\/\//);
  }
  assert.match(await redis.run('INFO', 'stats'), /total_connections_received:1\r/);
});

test("leaves other programs' keys and newer filters alone", async (t) => {
  const redis = await startRedis(t);
  await redis.run('SET', 'text', 'precious');
  await redis.run('HSET', 'user', 'bits', 'precious');
  await redis.run('HSET', 'newer', 'dibs_filter', 2);
  for (const [key, cause] of Object.entries({ text: /--raw/, user: /hash/, newer: /newer/ })) {
    assertError(await runCommand('check', `${redis.url}/${key}`), cause);
    assertError(await runCommand('add', `${redis.url}/${key}`), cause);
    assertError(await runCommand('build', `${redis.url}/${key}`), /holds something else/);
  }
  assert.deepEqual(await redis.keys(), ['newer', 'text', 'user']);
  assert.equal(await redis.run('GET', 'text'), 'precious');
  assert.deepEqual(await redis.run('HGETALL', 'user'), ['bits', 'precious']);
});

test('a lost or damaged key is an error until the next build', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names`;
  for (const [injectFault, cause] of [
    [(part) => redis.run('DEL', part), /is lost/],
    [(part) => redis.pipeline([['DEL', part], ['SETBIT', part, 9, 1]]), /is lost/],
    [() => redis.run('HSET', 'names', 'hashes', 0), /damaged/],
    [() => redis.run('FLUSHALL'), /no such key/],
  ]) {
    await build(filter, 'a\n', '--items', '1000000');
    await injectFault((await redis.keys())[1]);
    const left = await redis.keys();
    for (const input of ['a\n', generateKeys('name', 50000)]) {
      assertError(await runCommand('check', filter, input), cause);
      assertError(await runCommand('add', filter, input), cause);
    }
    assertError(await runCommand('info', filter), cause);
    assert.deepEqual(await redis.keys(), left);
  }
});

test('a rebuild that runs Redis out of memory leaves the old filter, and no other keys', async (t) => {
  const redis = await startRedis(t, '--maxmemory', '20mb');
  const filter = `${redis.url}/names`;
  await build(filter, 'old\n');
  const before = await redis.keys();
  assertError(await runDibs(['filter', 'build', filter, '--items', '30000000'], { input: 'new\n' }), /OOM/);
  assert.deepEqual(await redis.keys(), before);
  await assertContains(filter, 'old\n');
});

test('a frozen server times out, and a dead one is named', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names?timeout=0.2`;
  redis.suspend();
  assertError(await check(filter, 'a\n'), /timed out/);
  await redis.kill();
  assertError(await check(filter, 'a\n'), /cannot connect to 127.0.0.1:\d+: Connection refused/);
});

test('a stream of checks outlives a closed connection and a rebuild', async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names`;
  await build(filter, 'old\n', '--items', '1000');
  const child = spawnDibs(['filter', 'check', filter]);
  t.after(() => child.kill());
  const result = waitForExit(child);
  child.stdin.write('old\nnew\n');
  await once(child.stdout, 'data');
  await redis.run('CLIENT', 'KILL', 'TYPE', 'normal');
  await build(filter, 'new\n', '--kind', 'classic', '--items', '5000');
  child.stdin.end('old\nnew\n');
  assert.deepEqual((await result).lines, ['old', 'new']);
});

test('a server at maxclients is reported as that, not as a wrong password', async (t) => {
  const redis = await startRedis(t, '--maxclients', 1);
  const other = connect(redis.port, '127.0.0.1').on('error', () => {});
  t.after(() => other.destroy());
  other.write('PING\r\n');
  await once(other, 'data');
  const filter = `redis://:s3cret@127.0.0.1:${redis.port}/names`;
  assertError(await check(filter, 'a\n'), /max number of clients/);
});

test("another client's slow script is waited for", async (t) => {
  const redis = await startRedis(t, '--lua-time-limit', 1);
  const filter = `${redis.url}/names`;
  await build(filter, 'a\n');
  const script = assert.rejects(redis.run('EVAL', 'while true do end', 0), /killed/);
  await waitUntil(() => redis.run('PING').then(() => false, Boolean));
  const answer = check(filter, 'a\n');
  await sleep(300);
  await redis.run('SCRIPT', 'KILL');
  await script;
  assert.deepEqual((await answer).lines, ['a']);
});

test("an add to a filter that follows a registry's log is refused as that", async (t) => {
  const redis = await startRedis(t);
  const filter = `${redis.url}/names`;
  await build(filter, 'a\n', '--items', '100');
  const [, part] = await redis.keys();
  await redis.run('SETRANGE', part, (await redis.run('STRLEN', part)) - 16, '\0');
  assertError(await runCommand('add', filter), /a registry's filter/);
});
