// A server is killed, or meets faults, while clients claim names.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { onPostgres, runExpectingSuccess } from '../support/dibs.mjs';
import { waitUntil, startServer, createStoreWithNames } from '../support/server.mjs';
import { ConcurrentClients, isRunning } from './concurrent-clients.mjs';
import { FaultPlan, INJECTION_POINT_COUNT, numbered, random } from './faults.mjs';

const args = ['--threads', '2'];

/** Kills a server again and again, each time at some write after `provoke` has begun. */
async function killRepeatedly(t, prepareRound) {
  const db = await createStoreWithNames(t, numbered('old', 2000));
  const clients = new ConcurrentClients();
  for (let round = 0; round < 2 * INJECTION_POINT_COUNT; round++) {
    const plan = new FaultPlan();
    const server = await startServer(t, { db, args, env: plan.env });
    await clients.assertServed(server);
    await prepareRound(db, round, server, clients);
    plan.arm('kill', random(100));
    await clients.claimUntil(server, () => false);
    assert.equal((await server.stop()).signal, 'SIGKILL');
  }
  await clients.assertStored(db);
  t.diagnostic(`${2 * INJECTION_POINT_COUNT} kills, ${clients.granted.length} claims`);
}

test('a kill during claims loses none that was acknowledged', (t) =>
  killRepeatedly(t, async (db, round, server, clients) => assert.ok(await clients.claimOne(server))));

test('a kill during a filter rebuild or snapshot save loses no acknowledged claim', (t) =>
  killRepeatedly(t, async (db, round, server, clients) => {
    assert.ok(await clients.claimOne(server));
    await waitUntil(async () => (await server.metrics()).dibs_filter_ready);
    await runExpectingSuccess(['policy', 'set', `filter_rate=${round % 2 ? 0.01 : 0.000001}`, '--db', db]);
  }));

for (const fault of onPostgres ? ['memory'] : ['full disk', 'write', 'sync', 'memory']) {
  test(`a server loses nothing to faults: ${fault}`, async (t) => {
    const db = await createStoreWithNames(t, numbered('old', 2000));
    const plan = new FaultPlan();
    const clients = new ConcurrentClients();
    let server = await startServer(t, { db, args, env: plan.env });
    for (let round = 0; round < 2 * INJECTION_POINT_COUNT; round++) {
      const first = random(fault === 'memory' ? 500 : 10);
      const last = first + random(round % 2 ? 1 : 20) - 1;
      plan.arm(fault, first, last);
      await clients.claimUntil(server, () => plan.calls > last);
      plan.disarm();
      await waitUntil(async () => !isRunning(server) || (await clients.claimOne(server)));
      if (fault === 'memory') {
        // It may have had to end, or be about to.
        const { status, signal, stderr } = await server.stop();
        assert.ok(status === 0 || (status === 2 && /out of memory/.test(stderr)), `${signal}: ${stderr}`);
        server = await startServer(t, { db, args, env: plan.env });
      }
      await clients.assertServed(server);
    }
    assert.equal((await server.stop('SIGKILL')).signal, 'SIGKILL');
    await clients.assertStored(db);
  });
}
