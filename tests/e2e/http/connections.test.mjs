// Many connections, slow ones, and too many.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';

import { buildEnvironment, program } from '../support/dibs.mjs';
import { waitForServer, waitUntil, startServer, createStoreWithNames, token } from '../support/server.mjs';
import { formatRequest, openConnection } from './raw.mjs';

const bearer = `Authorization: Bearer ${token}`;
const check = (name) => formatRequest(`GET /v1/check?name=${name}`);

async function openMany(server, count) {
  const all = [];
  while (all.length < count) {
    all.push(...(await Promise.all(Array.from({ length: Math.min(100, count - all.length) }, () => openConnection(server)))));
  }
  return all;
}

/** Starts a server under `prlimit`, with these soft and hard limits on its open files. */
async function startWithFiles(t, limits, names) {
  const serve = [
    'serve',
    '--db',
    await createStoreWithNames(t, names),
    '--listen',
    '127.0.0.1:0',
    '--rate-limit',
    '0',
    '--threads',
    '2',
  ];
  return waitForServer(
    t,
    spawn('prlimit', [`--nofile=${limits}`, program, ...serve], { env: buildEnvironment({ DIBS_TOKEN: token }) }),
  );
}

test('5,000 connections are all answered, though the file limit began at 1,024', async (t) => {
  const server = await startWithFiles(t, '1024:', ['batman']);
  const connections = await openMany(server, 5000);
  for (const round of [1, 2]) {
    await Promise.all(
      connections.map(async (connection, i) => {
        const [name, verdict] = (i + round) % 2 ? ['batman', 'taken'] : [`free${i}`, 'available'];
        await connection.write(check(name));
        const answer = JSON.parse((await connection.replies(round))[round - 1].body);
        assert.deepEqual([answer.name, answer.verdict], [name, verdict]);
      }),
    );
  }
  assert.equal((await server.metrics()).dibs_http_connections, 5001);
  connections.forEach(({ socket }) => socket.destroy());
  await waitUntil(async () => (await server.metrics()).dibs_http_connections === 1);
});

test('idle and trickling clients are closed at the timeout', async (t) => {
  const server = await startServer(t, { args: ['--timeout', '1'] });
  const [silent, idle, slowHead, slowBody] = await openMany(server, 4);
  await idle.write(check('robin'));
  await slowHead.write('GET /healthz HTTP/1.1\r\nCookie: ');
  await slowBody.write(formatRequest('POST /v1/check', [bearer, 'Content-Length: 1000000']));
  const trickle = setInterval(() => [slowHead, slowBody].forEach(({ write }) => write('x')), 50);
  t.after(() => clearInterval(trickle));
  for (const connection of [silent, slowHead, slowBody]) assert.deepEqual(await connection.replies(), []);
  await idle.closed;
});

test('a client that does not read its reply is closed at the timeout', async (t) => {
  const server = await startServer(t, { args: ['--timeout', '2'] });
  const connection = await openConnection(server);
  const body = JSON.stringify({ names: Array(300_000).fill('x') });
  connection.socket.pause();
  await connection.write(
    formatRequest('POST /v1/check', [bearer, `Content-Length: ${body.length}`], body),
  );
  await waitUntil(async () => (await server.metrics()).dibs_http_connections_dropped_total === 1);
});

test('at the limit, stalled connections are closed to admit new ones', async (t) => {
  const server = await startServer(t, { args: ['--connections', '20', '--threads', '1', '--timeout', '3600'] });
  const stalled = await openMany(server, 30);
  await Promise.all(stalled.map(({ write }) => write('GET /heal')));
  assert.equal(await server.verdict('robin'), 'available');
  assert.ok((await server.metrics()).dibs_http_connections <= 20);
  await stalled[0].closed;
});

test('a low hard limit on files leaves descriptors for the store', async (t) => {
  const server = await startWithFiles(t, '128:128');
  await openMany(server, 150);
  assert.equal((await server.claim('1', 'robin')).status, 201);
  assert.equal((await server.metrics()).dibs_http_connections_limit, 64);
});

test('with no descriptor free it says so, and accepts again once there is one', async (t) => {
  const server = await startServer(t);
  const limitFiles = (count) => execFileSync('prlimit', ['--pid', `${server.child.pid}`, `--nofile=${count}:`]);
  let log = '';
  server.child.stderr.on('data', (chunk) => (log += chunk));
  limitFiles(readdirSync(`/proc/${server.child.pid}/fd`).length + 2);
  const connections = await openMany(server, 20);
  await waitUntil(() => /cannot accept a connection: Too many open files/.test(log));
  limitFiles(1024);
  for (const connection of connections) {
    await connection.write(check('robin'));
    assert.equal((await connection.replies(1))[0].status, 200);
  }
});

test('unfinished requests share a bounded amount of memory', async (t) => {
  const server = await startServer(t, { args: ['--threads', '1', '--timeout', '3600'] });
  const connections = await openMany(server, 10);
  const unfinished = formatRequest('POST /v1/check', [bearer, `Content-Length: ${16 << 20}`], 'x'.repeat(15 << 20));
  for (const connection of connections) await connection.write(unfinished);
  await connections[0].closed;
  assert.equal(await server.verdict('robin'), 'available');
});

test('unfinished anonymous requests are closed at their own memory limit, and do not evict an upload', async (t) => {
  const server = await startServer(t, { args: ['--threads', '1', '--timeout', '3600'] });
  const upload = await openConnection(server);
  const body = '{"names":["robin"]}'.padEnd(1 << 20);
  await upload.write(formatRequest('POST /v1/check', [bearer, `Content-Length: ${body.length}`], body.slice(0, -1)));
  const connections = await openMany(server, 1000);
  const unfinished = formatRequest('GET /healthz', [...Array(5000).fill('a:b'), 'Content-Length: 65536'], 'x'.repeat(65_000));
  for (const connection of connections) await connection.write(unfinished);
  await connections[0].closed;
  await upload.write(' ');
  assert.equal((await upload.replies(1))[0].status, 200);
});

test('unread responses are dropped at their memory limit, and the next batch is answered', async (t) => {
  const server = await startServer(t, { args: ['--threads', '1', '--timeout', '3600'] });
  const body = JSON.stringify({ names: Array(400_000).fill('x') });
  for (const connection of await openMany(server, 3)) {
    connection.socket.pause();
    await connection.write(formatRequest('POST /v1/check', [bearer, `Content-Length: ${body.length}`], body));
  }
  await waitUntil(async () => (await server.metrics()).dibs_http_connections_dropped_total === 1);
  assert.equal((await server.verdicts(Array(100_000).fill('x'))).length, 100_000);
});

test("a chunk's size line has a length limit", async (t) => {
  const server = await startServer(t, { args: ['--timeout', '3600'] });
  const connection = await openConnection(server);
  await connection.write(formatRequest('POST /v1/check', [bearer, 'Transfer-Encoding: chunked'], '0'.repeat(17 << 20)));
  await connection.closed;
  assert.equal(await server.verdict('robin'), 'available');
});
