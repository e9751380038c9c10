// Concurrent sign-ups, half of them for colliding names. DIBS_SIGNUPS sets their number.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

import { parseJsonLines, createStoreLocation, runExpectingSuccess } from '../support/dibs.mjs';
import { signIn, signUp, startSite } from './site.mjs';

const SIZE = Number(process.env.DIBS_SIGNUPS ?? 300);
const COLLIDING_SPELLINGS = ['hotcake', 'hotcake', 'HotCake', 'hot.cake', 'h0tcake'];

/** Of the people with the same `bucket`, only one can sign up. */
function makePerson(index) {
  const pairIndex = Math.floor(index / 2);
  const group = Math.floor(pairIndex / COLLIDING_SPELLINGS.length);
  const collidingName = COLLIDING_SPELLINGS[pairIndex % COLLIDING_SPELLINGS.length] + group;
  const [name, bucket] = index % 2 ? [collidingName, `hotcake${group}`] : [`loner${pairIndex}`, `loner${pairIndex}`];
  return { bucket, form: { name, password: `password ${index}`, full_name: `Person ${index}` } };
}

async function signUpWithRetries(site, person, index) {
  for (let retries = 0; ; retries++) {
    const { status, headers } = await signUp(site, person.form);
    if (status === 201 || status === 409) {
      // While other sign-ups are in progress, a check must already reflect this result.
      assert.match(await site.verdict(person.form.name), status === 201 ? /^taken$/ : /^(taken|similar)$/);
    }
    if (status !== 503) return { ...person, status, retries };
    assert.match(headers['retry-after'], /^\d+$/);
    await sleep(headers['retry-after'] * 1000 * (1 + Math.min(retries, 8) * (index / SIZE)));
  }
}

test(`${SIZE} sign-ups at once end with one account per name`, async (t) => {
  // Two threads queue too few hashes for even the default size, whatever the machine.
  const site = await startSite(t, ['--threads', '2'], await createStoreLocation(t));
  const checker = new Worker(new URL('checker.mjs', import.meta.url), { workerData: site.url });
  t.after(() => checker.terminate());
  await once(checker, 'message');

  const start = performance.now();
  const applicants = Array.from({ length: SIZE }, (_, index) => makePerson(index));
  const [people, [latencies]] = await Promise.all([
    Promise.all(applicants.map((person, index) => signUpWithRetries(site, person, index))).finally(() =>
      checker.postMessage('stop'),
    ),
    once(checker, 'message'),
  ]);
  const seconds = (performance.now() - start) / 1000;

  const winners = people.filter(({ status }) => status === 201);
  const losers = people.filter(({ status }) => status === 409);
  assert.equal(winners.length + losers.length, SIZE);
  const buckets = [...new Set(applicants.map(({ bucket }) => bucket))];
  assert.deepEqual(winners.map(({ bucket }) => bucket).sort(), buckets.sort());

  const owned = parseJsonLines(await runExpectingSuccess(['export', '--db', site.db])).filter((row) => row.owner);
  assert.deepEqual(owned.map(({ name }) => name).sort(), winners.map(({ form }) => form.name).sort());
  assert.equal(new Set(owned.map(({ owner }) => owner)).size, winners.length);

  for (const loser of losers.slice(-5)) {
    const { form } = winners.find(({ bucket }) => bucket === loser.bucket);
    const { json } = await signIn(site, form.name, form.password);
    assert.deepEqual(json, { name: form.name, full_name: form.full_name });
    assert.equal((await signIn(site, form.name, loser.form.password)).status, 401);
  }

  assert.ok(people.some(({ retries }) => retries > 0), 'the password queue never filled');
  // The checker asserts each verdict. It would get at most one round in if checks queued behind hashes.
  assert.ok(latencies.length >= 20, `only ${latencies.length} checks were answered during the sign-ups`);
  latencies.sort((a, b) => a - b);
  const getPercentile = (share) => latencies[Math.floor(share * (latencies.length - 1))].toFixed(1);
  const retries = people.reduce((sum, person) => sum + person.retries, 0);
  t.diagnostic(`${winners.length} accounts in ${seconds.toFixed(1)} s, after ${retries} retries`);
  t.diagnostic(`${latencies.length} checks: median ${getPercentile(0.5)} ms, 99% ${getPercentile(0.99)}, max ${getPercentile(1)}`);
});
