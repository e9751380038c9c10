// Several processes on one store, a locked store, and a server that is killed.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { runDibs, runExpectingSuccess } from '../support/dibs.mjs';
import { lockStore } from '../support/lock.mjs';
import { assertProblem, waitUntil, startServer } from '../support/server.mjs';

const isShared = (db) => /^postgres/.test(db);

/** On SQLite a commit is seen at once; on PostgreSQL, shortly. */
async function assertSeen(server, name) {
  const isSeen = async () => (await server.verdict(name)) !== 'available';
  assert.ok(await (isShared(server.db) ? waitUntil(isSeen) : isSeen()), `${name} is still available`);
}

async function startTwo(t) {
  const first = await startServer(t);
  const servers = [first, await startServer(t, { db: first.db })];
  for (const server of servers) await waitUntil(async () => (await server.send('GET', '/readyz')).json.filter);
  return servers;
}

test('two servers and the command line, racing for equal and similar names, give one winner', async (t) => {
  const servers = await startTwo(t);
  const { db } = servers[0];
  for (let round = 0; round < 25; round++) {
    const spellings = ['lotus', 'lotus', 'LOTUS', 'Iotus', 'lo.tus', 'l0tus', '1otus'].map(
      (name) => `${name}${round * 2}x`,
    );
    const byCommand = async (name, owner) => {
      const { status, stderr } = await runDibs(['claim', name, '--owner', owner, '--db', db]);
      assert.ok(status <= 1, stderr);
      return status === 0;
    };
    const byServer = (server) => async (name, owner) => {
      // A process takes a while to start: in some rounds it is given the chance to win.
      await new Promise((done) => setTimeout(done, round));
      const { status, text } = await server.claim(owner, name);
      assert.ok(status === 201 || status === 409, text);
      return status === 201;
    };
    const racers = [byCommand, ...servers.map(byServer)];
    const won = await Promise.all(
      racers.flatMap((claim, i) =>
        spellings.slice(0, i ? undefined : 3).map((name, j) => claim(name, `${round}-${i}-${j}`)),
      ),
    );
    assert.equal(won.filter(Boolean).length, 1, `round ${round}`);
    for (const server of servers) await assertSeen(server, spellings[0]);
  }
  await runExpectingSuccess(['verify', '--db', db]);
});

test("each process sees the others' claims, and a server its own at once", async (t) => {
  const servers = await startTwo(t);
  const { db } = servers[0];
  for (let i = 0; i < 100; i++) {
    const [mine, other, name] = [servers[i % 2], servers[1 - (i % 2)], `name${i}x`];
    assert.equal(await other.verdict(name), 'available');
    assert.equal((await mine.claim(name, name)).status, 201);
    await Promise.all([assertSeen(other, name), mine.verdict(name).then((verdict) => assert.equal(verdict, 'taken'))]);
  }
  assert.equal((await runDibs(['check', 'name99x', '--db', db])).status, 1);
  await runExpectingSuccess(['claim', 'typed', '--owner', 'typist', '--db', db]);
  for (const server of servers) await assertSeen(server, 'typed');
});

for (const signal of ['SIGKILL', 'SIGTERM']) {
  test(`after ${signal} under load, every acknowledged claim is stored`, async (t) => {
    const server = await startServer(t);
    const acknowledged = [];
    const claimUntilGone = async (client) => {
      for (let i = 0; ; i++) {
        const name = `c${client}n${i}x`;
        const reply = await server.claim(name, name).catch(() => undefined);
        if (!reply) return;
        assert.equal(reply.status, 201, reply.text);
        if (acknowledged.push(name) === 1000) server.child.kill(signal);
      }
    };
    await Promise.all(Array.from({ length: 32 }, (_, client) => claimUntilGone(client)));
    assert.equal((await server.ended).status, signal === 'SIGKILL' ? null : 0);

    await runExpectingSuccess(['verify', '--db', server.db]);
    const restarted = await startServer(t, { db: server.db });
    assert.ok(acknowledged.length >= 1000);
    assert.deepEqual(new Set(await restarted.verdicts(acknowledged)), new Set(['taken']));
    if (signal === 'SIGTERM') {
      const { stdout } = await runExpectingSuccess(['stats', '--json', '--db', server.db]);
      assert.equal(JSON.parse(stdout).names, acknowledged.length, 'a claim was made and not answered');
    }
  });
}

test('a write that waits on a locked store does not delay checks', async (t) => {
  const server = await startServer(t, { names: ['batman'], args: ['--threads', '1'] });
  const unlock = await lockStore(t, server.db);
  let answered = false;
  const waiting = server.claim('1', 'robin').finally(() => (answered = true));
  for (let i = 0; i < 10; i++) {
    assert.deepEqual([await server.verdict('batman'), await server.verdict('robin')], ['taken', 'available']);
  }
  assert.equal((await server.send('GET', '/v1/lookup?name=batman')).status, 200);
  assert.equal(answered, false);
  await unlock();
  assert.equal((await waiting).status, 201);
});

test('a store that stays locked gives 503, and the claim can be repeated', async (t) => {
  const server = await startServer(t);
  const unlock = await lockStore(t, server.db);
  const reply = await server.claim('1', 'robin');
  assertProblem(reply, 503, /lock/);
  assert.equal(reply.headers['retry-after'], '1');
  await unlock();
  assert.equal((await server.claim('1', 'robin')).status, 201);
});
