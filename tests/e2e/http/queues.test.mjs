// The limits on requests that wait for a worker. A lock on the store blocks the only worker.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { onPostgres } from '../support/dibs.mjs';
import { lockStore } from '../support/lock.mjs';
import { assertProblem, startServer, waitUntil } from '../support/server.mjs';

const EXCESS_COUNT = 10;

/** Sends more requests than the worker and its queue can hold, then unlocks the store. */
async function assertQueueLimit(limit, send, unlock) {
  const early = [];
  const replies = Array.from({ length: 1 + limit + EXCESS_COUNT }, (_, index) =>
    send(index).then((reply) => early.push(reply) && reply),
  );
  await waitUntil(() => early.length >= EXCESS_COUNT);
  early.forEach((reply) => assertProblem(reply, 503, /queued/));
  await unlock();
  const acceptedCount = (await Promise.all(replies)).filter(({ status }) => status !== 503).length;
  // The queue may have filled before the worker took its first request.
  assert.ok(acceptedCount === limit || acceptedCount === limit + 1, `${acceptedCount} were accepted`);
}

test('at most 64 passwords per event loop wait to be hashed', async (t) => {
  const server = await startServer(t, { args: ['--signup', '--threads', '1'] });
  await waitUntil(async () => (await server.send('GET', '/readyz')).json.filter);
  const json = { name: 'selina', password: 'long enough', full_name: 'S' };
  await assertQueueLimit(64, () => server.send('POST', '/signup', { json }), await lockStore(t, server.db));
});

// No lock blocks a read of SQLite, so only the PostgreSQL run of this file has this test.
if (onPostgres) {
  test('at most 32 large batches wait for a worker', async (t) => {
    const server = await startServer(t, { names: ['batman'], args: ['--threads', '1'] });
    await waitUntil(async () => (await server.send('GET', '/readyz')).json.filter);
    const body = '{"names":["batman"]}'.padEnd(70_000);
    const unlock = await lockStore(t, server.db, 'ACCESS EXCLUSIVE');
    await assertQueueLimit(32, () => server.send('POST', '/v1/check', { body }), unlock);
  });
}
