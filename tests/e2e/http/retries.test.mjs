// A late or repeated change never undoes a later one.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { test } from 'node:test';

import { lockStore } from '../support/lock.mjs';
import { assertProblem, startServer, token, waitUntil } from '../support/server.mjs';
import { formatRequest, openConnection } from './raw.mjs';

const getName = async (server, owner) => (await server.send('GET', `/v1/owners/${owner}`)).json.name;

/** Sends a request on a new connection, which the caller closes to simulate a client timeout. */
async function sendRaw(server, line, json) {
  const body = json ? JSON.stringify(json) : '';
  const connection = await openConnection(server);
  await connection.write(formatRequest(line, [`Authorization: Bearer ${token}`, `Content-Length: ${body.length}`], body));
  return connection;
}

async function disconnect(connection) {
  connection.socket.destroy();
  await connection.closed;
}

async function pauseServer(t, { child }) {
  child.kill('SIGSTOP');
  t.after(() => child.kill('SIGKILL'));
  const isStopped = (task) => /\) T /.test(readFileSync(`/proc/${child.pid}/task/${task}/stat`, 'utf8'));
  await waitUntil(() => readdirSync(`/proc/${child.pid}/task`).every(isStopped));
}

/** Waits until the server has completed `count` changes, whatever their result. */
const waitForChanges = (server, count) =>
  waitUntil(async () => {
    const metrics = await server.metrics();
    const countOf = (status) => metrics[`dibs_http_replies_total{status="${status}"}`] ?? 0;
    return countOf(503) + countOf(201) + countOf(204) >= count || metrics.dibs_changes_total >= count;
  });

test('a paused server drops the changes of clients that timed out', async (t) => {
  const paused = await startServer(t);
  const other = await startServer(t, { db: paused.db });
  await other.claim('2', 'bruce');
  await pauseServer(t, paused);
  await disconnect(await sendRaw(paused, 'PUT /v1/owners/1', { name: 'alice' }));
  await disconnect(await sendRaw(paused, 'DELETE /v1/owners/2?forget=1'));
  await disconnect(await sendRaw(paused, 'PUT /v1/owners/3/hold', { name: 'selina' }));
  await other.claim('1', 'alice');
  await other.claim('1', 'alice2');
  await other.claim('2', 'wayne');
  paused.child.kill('SIGCONT');
  await waitForChanges(paused, 3);
  assert.deepEqual([await getName(other, 1), await getName(other, 2)], ['alice2', 'wayne']);
  assert.equal(await other.verdict('selina'), 'available');
});

test('a change is dropped if its client disconnects while it waits for the write lock', async (t) => {
  const server = await startServer(t, { args: ['--signup'] });
  const unlock = await lockStore(t, server.db);
  const claim = await sendRaw(server, 'PUT /v1/owners/1', { name: 'alice' });
  const signUp = await sendRaw(server, 'POST /signup', { name: 'selina', password: 'long enough', full_name: 'S' });
  const connected = server.claim('2', 'bruce');
  await server.metrics();
  await Promise.all([disconnect(claim), disconnect(signUp)]);
  await unlock();
  assert.equal((await connected).status, 201);
  await waitForChanges(server, 3);
  assert.deepEqual(await server.verdicts(['alice', 'selina', 'bruce']), ['available', 'available', 'taken']);
});

test('expected_name makes a claim conditional, and its retry still succeeds', async (t) => {
  const server = await startServer(t);
  const claim = (name, expected) => server.claim('1', name, { expected_name: expected });
  const unnamed = await claim('alice', 'other');
  assertProblem(unnamed, 412, /expected_name/);
  assert.equal(unnamed.json.current_name, null);
  assert.deepEqual([(await claim('alice', null)).status, (await claim('alice', null)).status], [201, 200]);
  assert.deepEqual([(await claim('alice2', 'alice')).status, (await claim('alice2', 'alice')).status], [200, 200]);
  const late = await claim('alice', null);
  assertProblem(late, 412);
  assert.deepEqual([late.json.current_name, await getName(server, 1)], ['alice2', 'alice2']);
  assertProblem(await claim('alice', 7), 400, /expected_name/);
});

test('expected_name makes a release conditional', async (t) => {
  const server = await startServer(t);
  await server.claim('1', 'alice2');
  for (const query of ['expected_name=alice', 'forget=1&expected_name=', 'erase=1&expected_name=alice']) {
    assertProblem(await server.send('DELETE', `/v1/owners/1?${query}`), 412);
  }
  assert.equal((await server.send('DELETE', '/v1/owners/1?expected_name=alice2')).status, 204);
});

test('a refused forced claim names the holder, and an ordinary refusal does not', async (t) => {
  const server = await startServer(t);
  await server.claim('1', 'nike');
  const forced = await server.claim('2', 'Nike', { force: true });
  assertProblem(forced, 409);
  assert.deepEqual(forced.json.holder, { name: 'nike', owner: '1' });
  assert.equal((await server.claim('2', 'Nike')).json.holder, undefined);
});
