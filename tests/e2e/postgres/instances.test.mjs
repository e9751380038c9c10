// Concurrent claims on several instances that share one PostgreSQL, under injected faults.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { parseJsonLines, runExpectingSuccess } from '../support/dibs.mjs';
import { changeUrl, createDatabase, Postgres } from '../support/postgres.mjs';
import { startProxy } from '../support/proxy.mjs';
import { startRedis } from '../support/redis.mjs';
import { waitUntil, startServer } from '../support/server.mjs';

const WRITER_COUNT = 16;
const ROUNDS_PER_FAULT = 12;

const postgres = await Postgres.createTemporary();

/** Returns the similar names of one round, of which only one may be granted. */
function generateSimilarNames(round) {
  const suffix = [...String(round)].map((digit) => 'abcdefghjk'[digit]).join('');
  return ['lotus', 'LOTUS', 'Iotus', 'l0tus', 'lo.tus', 'lo_tus'].map((prefix) => prefix + suffix);
}

/** Retries on each instance in turn until one returns a decision, as a site's client would. */
async function claimWithRetry(instances, writerIndex, owner, name) {
  let instanceIndex = writerIndex;
  return waitUntil(async () => {
    const reply = await instances[instanceIndex++ % instances.length].claim(owner, name).catch(() => null);
    if (reply) assert.ok([200, 201, 409, 503].includes(reply.status), reply.text);
    return reply?.status !== 503 && reply;
  });
}

/** Runs one round of concurrent claims, and returns the one that succeeded. */
async function runRound(instances, round) {
  const names = generateSimilarNames(round);
  const attempts = Array.from({ length: WRITER_COUNT }, async (_, writerIndex) => {
    const entry = { name: names[writerIndex % names.length], owner: `${round}-${writerIndex}` };
    return (await claimWithRetry(instances, writerIndex, entry.owner, entry.name)).status === 409 ? [] : [entry];
  });
  const winners = (await Promise.all(attempts)).flat();
  assert.equal(winners.length, 1, JSON.stringify(winners));
  return winners[0];
}

/** Waits until an instance answers from its filter, and asserts that every name is taken. */
async function assertFilterContains(instance, names) {
  await waitUntil(async () => {
    const before = await instance.metrics();
    const probe = await instance.check('never.claimed');
    const verdicts = probe.status === 200 && (await instance.verdicts(names));
    if (!verdicts) return false;
    assert.deepEqual(new Set(verdicts), new Set(['taken']));
    const after = await instance.metrics();
    return after.dibs_filter_ready && after.dibs_filter_bypassed_total === before.dibs_filter_bypassed_total;
  });
}

async function runRoundsWithFaults(t, args, extraFaults) {
  const db = await createDatabase(postgres.url);
  await runExpectingSuccess(['init', '--db', db]);
  const proxy = await startProxy(t, Number(new URL(db).port));
  const startInstance = () => startServer(t, { db: changeUrl(db, { port: proxy.port }), args });
  const instances = await Promise.all([startInstance(), startInstance(), startInstance()]);

  const createKillFault = (index) => async () => {
    await instances[index].stop('SIGKILL');
    instances[index] = await startInstance();
  };
  const disconnectRepeatedly = async () => {
    for (let i = 0; i < 20; i++) await sleep(15).then(proxy.cut);
  };
  const restartPostgres = async () => {
    postgres.crash();
    await sleep(200);
    postgres.start();
  };

  const winners = [];
  for (const fault of [async () => {}, createKillFault(0), createKillFault(1), disconnectRepeatedly, restartPostgres, ...extraFaults]) {
    let isFaultOver = false;
    const injection = sleep(10).then(fault).finally(() => (isFaultOver = true));
    for (let round = 0; round < ROUNDS_PER_FAULT || !isFaultOver; round++) {
      winners.push(await runRound(instances, winners.length));
    }
    await injection;
  }

  const stored = parseJsonLines(await runExpectingSuccess(['export', '--db', db])).filter(({ owner }) => owner);
  const formatPairs = (records) => records.map(({ name, owner }) => `${name} ${owner}`).sort();
  assert.deepEqual(formatPairs(stored), formatPairs(winners));
  await sleep(1100);
  for (const instance of instances) {
    await assertFilterContains(instance, winners.map(({ name }) => name));
    const { status, stderr } = await instance.stop();
    assert.equal(status, 0, stderr);
    assert.ok(!stderr.includes(new URL(db).password));
  }
  await runExpectingSuccess(['verify', '--db', db]);
}

test('each round has one winner, through killed instances, disconnects and a restart', (t) =>
  runRoundsWithFaults(t, [], []));

test('each round has one winner when the filter is in a Redis that is flushed', async (t) => {
  const redis = await startRedis(t);
  const flushRedis = () => redis.run('FLUSHALL');
  await runRoundsWithFaults(t, ['--redis', redis.url], [flushRedis, flushRedis]);
});
