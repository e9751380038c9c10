// Starting, refusing to start, and stopping.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import { assertError, runDibs, buildEnvironment, createTempFile, createTempDirectory, createStoreLocation, program, runExpectingSuccess } from '../support/dibs.mjs';
import { waitForServer, waitUntil, startServer, createStoreWithNames, token } from '../support/server.mjs';
import { formatRequest, openConnection } from './raw.mjs';

test('invalid options fail at startup with their cause', async (t) => {
  const db = await createStoreWithNames(t);
  const serve = (args, env) =>
    runDibs(['serve', '--db', db, ...(args[0] === '--listen' ? [] : ['--listen', '127.0.0.1:0']), ...args], { env });
  for (const [args, cause] of [
    ...['8080', ':8080', '127.0.0.1:', '127.0.0.1:65536', '::1:80'].map((at) => [['--listen', at], /HOST:PORT/]),
    [['--threads', '0'], /--threads/],
    [['--rate-limit', 'many'], /--rate-limit/],
    [['--trusted-proxy', '10.0.0.0/33'], /10\.0\.0\.0\/33/],
    [['--cors-origin', 'https://example.com/'], /trailing slash/],
    [['--token-file', createTempFile('# short\nfifteen-letters')], /line 2: a token needs at least 16 characters/],
    ...['https://example.com:443', 'http://[::1]:80'].map((origin) => [['--cors-origin', origin], /default port/]),
    [['--private'], /needs a token/],
    [['--private', '--signup'], /sign-up/],
    [['--token-file', `${createTempDirectory()}/none`], /No such file/],
    [['--token-file', createTempDirectory()], /directory/],
    [['--token-file', createTempFile('# none yet\n\n')], /holds no token/],
    [['--token-file', createTempFile('a-long-enough-token\ntwo words\n')], /line 2/],
    [['--token-file', createTempFile('x'.repeat(20_000))], /longer than/],
  ]) {
    assertError(await serve(args), cause);
  }
  assertError(await serve([], { DIBS_TOKEN: 'two words' }), /DIBS_TOKEN/);
  assertError(await runDibs(['serve', '--db', await createStoreLocation(t), '--listen', '127.0.0.1:0']), /store/);
});

test('a second server cannot share the port, and a restarted one can have it at once', async (t) => {
  const first = await startServer(t, { args: ['--threads', '3'] });
  const args = ['--listen', `127.0.0.1:${first.port}`];
  assertError(await runDibs(['serve', '--db', first.db, ...args]), /already in use/);
  await first.claim('1', 'robin');
  assert.equal((await first.stop('SIGINT')).status, 0);
  assert.equal(await (await startServer(t, { db: first.db, args })).verdict('robin'), 'taken');
});

test('it runs a loop on each core that it is given', async (t) => {
  const server = await startServer(t);
  const cores = Number(execFileSync('nproc', { env: { PATH: process.env.PATH } }));
  assert.equal((await server.metrics()).dibs_http_event_loops, cores);

  const [, core] = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'));
  const args = ['-c', core, program, 'serve', '--db', server.db, '--listen', '127.0.0.1:0'];
  const pinned = await waitForServer(t, spawn('taskset', args, { env: buildEnvironment({ DIBS_TOKEN: token }) }));
  assert.equal((await pinned.metrics()).dibs_http_event_loops, 1);
});

test('a stop closes idle connections, and answers a request that has begun', async (t) => {
  const server = await startServer(t, { args: ['--threads', '1'] });
  const [idle, sending] = [await openConnection(server), await openConnection(server)];
  await sending.write(
    formatRequest('PUT /v1/owners/1', [`Authorization: Bearer ${token}`, 'Content-Length: 16'], '{"name":'),
  );
  await waitUntil(async () => (await server.metrics()).dibs_http_connections === 3);

  const stopped = server.stop();
  await idle.closed;
  await sending.write('"robin"}');
  const [reply] = await sending.replies();
  assert.equal(reply.status, 201);
  assert.match(reply.head, /^Connection: close/m);
  const { status, stderr } = await stopped;
  assert.deepEqual([status, stderr], [0, '']);
  await runExpectingSuccess(['lookup', 'robin', '--db', server.db]);
});

test('a stop does not wait indefinitely for a stalled client', async (t) => {
  const server = await startServer(t, { args: ['--timeout', '3600'] });
  await (await openConnection(server)).write('GET /heal');
  await waitUntil(async () => (await server.metrics()).dibs_http_connections === 2);
  assert.equal((await server.stop()).status, 0);
});
