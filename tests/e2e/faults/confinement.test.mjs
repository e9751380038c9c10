// Real limits of the system: files that are read-only or cannot grow, few or closed descriptors.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { assertError, buildEnvironment, waitForExit, createTempFile, createTempDirectory, program, runExpectingSuccess } from '../support/dibs.mjs';
import { assertProblem, waitForServer, waitUntil, startServer, createStoreWithNames, token } from '../support/server.mjs';
import { ConcurrentClients } from './concurrent-clients.mjs';
import { numbered } from './faults.mjs';

/** Starts the program through a command such as `prlimit`. */
function startUnder([command, ...options], args) {
  return spawn(command, [...options, program, ...args], { env: buildEnvironment({ DIBS_TOKEN: token }) });
}

/** Root takes no notice of a file's permissions, until it gives up that power. */
const withoutDacOverride = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override'] : ['env'];

test('a read-only store answers checks, refuses claims, and works again once it is writable', async (t) => {
  const db = await createStoreWithNames(t, ['batman']);
  const run = (...args) => waitForExit(startUnder(withoutDacOverride, [...args, '--db', db]));
  chmodSync(db, 0o444);
  const bytes = readFileSync(db);
  assert.equal((await run('check', 'batman', 'robin')).stdout, 'batman\ttaken\nrobin\tavailable\n');
  assertError(await run('claim', 'robin', '--owner', '1'), /read-only/);
  assertError(await run('import', createTempFile('robin')), /read-only/);

  const server = await waitForServer(t, startUnder(withoutDacOverride, ['serve', '--db', db, '--listen', '127.0.0.1:0']));
  assert.equal(await server.verdict('batman'), 'taken');
  assertProblem(await server.claim('1', 'robin'), 500, /read-only/);
  await server.stop();
  assert.ok(bytes.equals(readFileSync(db)));

  chmodSync(db, 0o644);
  assertError(await run('claim', 'robin', '--owner', '1'), /dibs\.db-(wal|shm) is read-only/);
  for (const ending of ['-wal', '-shm']) chmodSync(db + ending, 0o644);
  assert.equal((await run('claim', 'robin', '--owner', '1')).status, 0);
});

test('a store in a read-only directory is an error that says so', async (t) => {
  const db = await createStoreWithNames(t, ['batman']);
  chmodSync(dirname(db), 0o555);
  t.after(() => chmodSync(dirname(db), 0o755));
  assertError(await waitForExit(startUnder(withoutDacOverride, ['check', 'batman', '--db', db])), /read-only directory/);
});

test('a server whose files cannot grow goes on checking, and claims again once they can', async (t) => {
  const server = await startServer(t, { names: ['batman'] });
  const limit = (bytes) => execFileSync('prlimit', ['--pid', `${server.child.pid}`, `--fsize=${bytes}:`]);
  const clients = new ConcurrentClients();
  assert.ok(await clients.claimOne(server));
  limit(statSync(`${server.db}-wal`).size + 200_000);
  await waitUntil(async () => !(await clients.claimOne(server)));
  await clients.assertServed(server);
  limit('unlimited');
  assert.ok(await clients.claimOne(server));
  await server.stop('SIGKILL');
  await clients.assertStored(server.db);
});

test('an import that outgrows the disk leaves nothing behind', async () => {
  const directory = createTempDirectory();
  const args = ['import', createTempFile(numbered('user', 50_000).join('\n')), '--db', join(directory, 'dibs.db')];
  assertError(await waitForExit(startUnder(['prlimit', '--fsize=300000'], args)), /too large|I\/O error/);
  assert.deepEqual(readdirSync(directory), []);
});

test('a server with no descriptor free gives no wrong answer, and recovers', async (t) => {
  const server = await startServer(t, { names: ['batman'] });
  const limit = (count) => execFileSync('prlimit', ['--pid', `${server.child.pid}`, `--nofile=${count}:`]);
  const clients = new ConcurrentClients();
  assert.ok(await clients.claimOne(server));
  limit(3);
  for (let round = 0; round < 20; round++) await clients.claimOne(server);
  limit(1024);
  await waitUntil(() => clients.claimOne(server));
  await clients.assertServed(server);
  await clients.assertStored(server.db);
});

test('with standard error closed, an error message is not written into a file', async () => {
  const filter = join(createTempDirectory(), 'keys.filter');
  await runExpectingSuccess(['filter', 'build', filter, '--items', '10'], { input: 'kim' });
  const bytes = readFileSync(filter);
  const child = startUnder(['sh', '-c', 'exec "$@" 2>&-', 'sh'], ['filter', 'add', filter]);
  child.stdin.end(numbered('user', 5000).join('\n'));
  assert.equal((await waitForExit(child)).status, 2);
  assert.ok(bytes.equals(readFileSync(filter)));
});
