// Servers that share their filter in Redis give exact answers, whatever happens to Redis.
import assert from 'node:assert/strict';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { assertError, runDibs, createTempFile, createTempDirectory, createStoreLocation, spawnDibs, runExpectingSuccess } from '../support/dibs.mjs';
import { startCluster, startRedis } from '../support/redis.mjs';
import { waitForServer, waitUntil, token } from '../support/server.mjs';
import { assertContains, build } from './support.mjs';

const names = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}x`);
const imported = names('old', 300);
const free = names('free', 200);

async function createStore(t, taken, ...settings) {
  const db = await createStoreLocation(t);
  await runExpectingSuccess(['import', createTempFile(taken.join('\n')), '--db', db]);
  if (settings.length) await runExpectingSuccess(['policy', 'set', ...settings, '--db', db]);
  return db;
}

async function serve(t, db, url) {
  const child = spawnDibs(['serve', '--db', db, '--listen', '127.0.0.1:0', '--redis', url], {
    env: { DIBS_TOKEN: token },
  });
  let warnings = '';
  child.stderr.on('data', (chunk) => (warnings += chunk));
  return { ...(await waitForServer(t, child)), warnings: () => warnings };
}

async function assertTaken(server, taken) {
  assert.deepEqual(await server.verdicts(taken), Array(taken.length).fill('taken'));
}

/** Checks free names, and returns whether the filter spared the store nearly all of them. */
async function usesFilter(server) {
  const before = await server.metrics();
  assert.deepEqual(await server.verdicts(free), Array(free.length).fill('available'));
  const after = await server.metrics();
  return after.dibs_database_checks_total - before.dibs_database_checks_total < free.length / 4;
}

/** Two servers on one store, and every name that they must call taken. */
class Site {
  taken = [...imported];

  static async start(t, url, ...settings) {
    const site = new Site();
    site.db = await createStore(t, imported, ...settings);
    site.servers = await Promise.all([serve(t, site.db, url), serve(t, site.db, url)]);
    return site;
  }

  /** Each server claims some names. A claim that follows them brings each up to date. */
  async claim(count = 5) {
    const fresh = names(`new${this.taken.length}n`, count + 2);
    const claim = async (name, index) => {
      const server = this.servers[index % 2];
      assert.equal((await server.claim(name, name)).status, 201);
      assert.equal(await server.verdict(name), 'taken');
    };
    await Promise.all(fresh.slice(2).map(claim));
    await Promise.all(fresh.slice(0, 2).map(claim));
    this.taken.push(...fresh.slice(2));
  }

  async assertExact() {
    for (const server of this.servers) await assertTaken(server, this.taken);
  }

  /** Waits until both use the filter, with every answer right meanwhile. */
  async waitForFilterUse() {
    await waitUntil(async () => {
      await this.assertExact();
      return (await Promise.all(this.servers.map(usesFilter))).every(Boolean);
    });
    await this.assertExact();
  }
}

const faults = {
  flush: (redis) => redis.run('FLUSHALL'),
  'lost bits': async (redis) => redis.run('DEL', ...(await redis.run('KEYS', '*{*'))),
  'lost manifest': (redis) => redis.run('DEL', 'dibs:registry'),
  async rollback(redis, site) {
    await redis.run('SAVE');
    await site.claim();
    await site.waitForFilterUse();
    await redis.kill();
    assert.ok(await redis.start());
  },
  async 'rollback under open connections'(redis, site) {
    await redis.run('SAVE');
    await site.claim();
    await site.waitForFilterUse();
    await redis.run('DEBUG', 'RELOAD', 'NOSAVE');
  },
  async death(redis, site) {
    await redis.kill();
    await site.claim();
    await site.assertExact();
    assert.ok(await redis.start());
  },
  async suspend(redis, site) {
    redis.suspend();
    await site.claim();
    await site.assertExact();
    assert.equal((await site.servers[0].send('GET', '/healthz')).status, 200);
    redis.resume();
  },
  async 'no memory'(redis, site) {
    await redis.run('CONFIG', 'SET', 'maxmemory', 1);
    await site.claim();
    await site.assertExact();
    await redis.run('CONFIG', 'SET', 'maxmemory', 0);
  },
};

for (const kind of ['blocked', 'classic']) {
  test(`a ${kind} filter is shared, and recovers from each fault`, async (t) => {
    const redis = await startRedis(t, '--enable-debug-command', 'local');
    const site = await Site.start(t, redis.url, `filter_kind=${kind}`);
    await site.waitForFilterUse();
    const info = await runExpectingSuccess(['filter', 'info', `${redis.url}/dibs:registry`, '--json']);
    assert.equal(JSON.parse(info.stdout).kind, kind);
    for (const [name, injectFault] of Object.entries(faults)) {
      await t.test(name, async () => {
        await injectFault(redis, site);
        await site.assertExact();
        await site.claim();
        await site.waitForFilterUse();
        await waitUntil(async () => /^dibs:registry,[^,]+$/.test((await redis.keys()).join()));
      });
    }
  });
}

test('claims race with flushes, and the filter is rebuilt as the store outgrows it', async (t) => {
  const redis = await startRedis(t);
  const site = await Site.start(t, redis.url);
  await site.waitForFilterUse();
  const bits = async () => Number(await redis.run('HGET', 'dibs:registry', 'bits'));
  const first = await waitUntil(bits);
  for (let round = 0; round < 16; round++) {
    await Promise.all([site.claim(100), round % 4 === 0 && redis.run('FLUSHALL')]);
    await site.assertExact();
  }
  await waitUntil(async () => (await bits()) > first);
  await site.waitForFilterUse();
});

test('a new server shares the keys that are there, and an import replaces them', async (t) => {
  const redis = await startRedis(t);
  const db = await createStore(t, imported);
  const first = await serve(t, db, `${redis.url}/2/site`);
  await waitUntil(() => usesFilter(first));
  const keys = async () => (await redis.pipeline([['SELECT', 2], ['KEYS', 'site*']]))[1].sort();
  const before = await keys();
  const second = await serve(t, db, `${redis.url}/2/site`);
  await waitUntil(() => usesFilter(second));
  assert.deepEqual(await keys(), before);

  const more = names('more', 20000);
  await runExpectingSuccess(['import', createTempFile(more.join('\n')), '--db', db]);
  for (const server of [first, second]) {
    assert.equal((await server.claim(`id${server.port}`, `name${server.port}`)).status, 201);
    await assertTaken(server, more);
    await waitUntil(() => usesFilter(server));
    await assertTaken(server, more);
  }
  await waitUntil(async () => (await keys()).length === 2);
});

test('two stores on one key stay exact, and one says what to change', async (t) => {
  const redis = await startRedis(t);
  const first = await serve(t, await createStore(t, names('one', 300)), redis.url);
  await waitUntil(() => usesFilter(first));
  const second = await serve(t, await createStore(t, names('two', 300)), redis.url);
  await waitUntil(async () => {
    await assertTaken(first, names('one', 300));
    await assertTaken(second, names('two', 300));
    return /another store is using the key dibs:registry/.test(first.warnings());
  });
});

test('a copy of the store that has run ahead on the same key is not trusted', async (t) => {
  const redis = await startRedis(t);
  const [db, copy] = [join(createTempDirectory(), 'dibs.db'), join(createTempDirectory(), 'dibs.db')];
  await runExpectingSuccess(['import', createTempFile(imported.join('\n')), '--db', db]);
  copyFileSync(db, copy);
  const original = await serve(t, db, redis.url);
  await waitUntil(() => usesFilter(original));
  process.kill(original.child.pid, 'SIGSTOP');
  try {
    await runExpectingSuccess(['claim', 'batman', '--owner', 'bruce', '--db', db]);
    const fork = await serve(t, copy, redis.url);
    for (const name of names('fork', 5)) await fork.claim(name, name);
    await waitUntil(() => usesFilter(fork));
  } finally {
    process.kill(original.child.pid, 'SIGCONT');
  }
  assert.deepEqual(await original.verdicts(['batman', 'fork1x']), ['taken', 'available']);
});

test('runs on a cluster, and outlives a flushed node', async (t) => {
  const nodes = await startCluster(t);
  const site = await Site.start(t, nodes[0].url);
  for (const node of nodes) {
    await site.waitForFilterUse();
    await node.run('FLUSHALL');
    await site.claim();
  }
  await site.waitForFilterUse();
});

test("a server with an unusable Redis key starts, warns, and does not change the key", async (t) => {
  const redis = await startRedis(t);
  const db = await createStore(t, imported);
  await redis.run('SET', 'text', 'precious');
  await build(`${redis.url}/filter`, 'precious\n');
  for (const [url, cause] of [
    [`${redis.url}/text`, /holds something else/],
    [`${redis.url}/filter`, /not a registry's/],
    [`redis://nobody:s3cret@127.0.0.1:${redis.port}`, /refused the user name or password/],
  ]) {
    const server = await serve(t, db, url);
    await assertTaken(server, imported);
    await waitUntil(() => cause.test(server.warnings()));
    assert.doesNotMatch((await server.stop()).stderr, /s3cret/);
  }
  assert.equal(await redis.run('GET', 'text'), 'precious');
  await assertContains(`${redis.url}/filter`, 'precious\n');
  const tls = `rediss://127.0.0.1:${redis.port}`;
  assertError(await runDibs(['serve', '--db', db, '--listen', '127.0.0.1:0', '--redis', tls]), /rediss:/);
});
