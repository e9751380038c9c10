// The wall clock jumps under a server. Expiries follow it; nothing else may.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { runExpectingSuccess } from '../support/dibs.mjs';
import { waitUntil, startServer } from '../support/server.mjs';
import { FaultPlan } from './faults.mjs';

const YEAR = 365 * 24 * 3600;

test('a jump either way frees no owned name, and disturbs no timer', async (t) => {
  const plan = new FaultPlan();
  const server = await startServer(t, { names: ['batman'], env: plan.env });
  const owned = ['batman'];
  for (const years of [20, -40, 0]) {
    plan.shiftClock(years * YEAR);
    const name = `user${owned.length}`;
    assert.equal((await server.claim(name, name)).status, 201);
    owned.push(name);
    assert.deepEqual(await server.verdicts(owned), owned.map(() => 'taken'));
    await waitUntil(async () => (await server.send('GET', '/readyz')).status === 200);
    await runExpectingSuccess(['policy', 'set', `filter_rate=0.0${owned.length}`, '--db', server.db]);
    await waitUntil(async () => (await server.metrics()).dibs_filter_rebuilds_total === owned.length - 1);
  }
  await runExpectingSuccess(['verify', '--db', server.db]);
});

test('a hold that comes back to life cannot take the name from its new owner', async (t) => {
  const plan = new FaultPlan();
  const server = await startServer(t, { env: plan.env });
  assert.equal((await server.hold('first', 'robin')).status, 200);
  plan.shiftClock(-YEAR);
  assert.equal(await server.verdict('robin'), 'taken');
  plan.shiftClock(3600);
  assert.equal((await server.claim('second', 'Robin')).status, 201);
  plan.shiftClock(0);
  assert.equal((await server.claim('first', 'robin')).status, 409);
  assert.equal((await server.claim('second', 'Robin')).status, 200);
  await runExpectingSuccess(['verify', '--db', server.db]);
});

test('a jump does not refill a rate limit', async (t) => {
  const plan = new FaultPlan();
  const server = await startServer(t, { args: ['--rate-limit', '1'], env: plan.env });
  const ask = async () => (await server.send('GET', '/v1/check?name=robin', { token: null })).status;
  let days = 0;
  await waitUntil(async () => {
    plan.shiftClock(++days * 24 * 3600);
    return (await ask()) === 429;
  });
  plan.shiftClock(-YEAR);
  await waitUntil(async () => (await ask()) === 200);
});
