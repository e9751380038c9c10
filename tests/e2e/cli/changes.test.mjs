// Edge cases of claims and releases: preconditions, force, cool-downs, full buckets and owner ids.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { assertError } from '../support/dibs.mjs';
import { startServer } from '../support/server.mjs';
import { createAbsentStore, createStore } from './store.mjs';

test('a claim with a stale --expected-name changes nothing, but its retry succeeds', async (t) => {
  const store = await createStore(t);
  const claim = (name, expected) => store.runJson('claim', name, '--owner', '1', '--expected-name', expected);
  assert.deepEqual(await claim('alice', 'bob'), { result: 'precondition_failed', current_name: null });
  assert.equal((await claim('alice', '')).result, 'claimed');
  assert.equal((await claim('alice', '')).result, 'unchanged');
  assert.equal((await claim('alice2', '@alice')).result, 'renamed');
  assert.deepEqual(await claim('alice', ''), { result: 'precondition_failed', current_name: 'alice2' });
  assert.deepEqual(await store.getOwners(), { alice2: '1' });
});

test('a release with a stale --expected-name exits with 1 and changes nothing', async (t) => {
  const store = await createStore(t, 'alice');
  for (const options of [[], ['--forget'], ['--erase']]) {
    const result = await store.run('release', '--owner', '1', '--expected-name', 'bob', ...options);
    assert.equal(result.status, 1);
    assert.match(result.stderr, /the current name is 'alice'/);
  }
  assert.deepEqual(await store.getStatusAndOutput('release', '--owner', '1', '--expected-name', 'alice'), [0, 'alice\treleased\n']);
});

test('a forced claim of a name equal to an owned one is refused, naming the holder', async (t) => {
  const store = await createStore(t, 'nike');
  await store.runOk('claim', 'admin', '--owner', 'staff', '--force');
  for (const name of ['nike', 'Nike', '@nike', ' NIKE ', 'ｎｉｋｅ']) {
    const result = await store.run('claim', name, '--owner', '2', '--force');
    assert.equal(result.status, 1, name);
    assert.match(result.stderr, /owner '1' has the name 'nike'/);
  }
  const refusal = await store.runJson('claim', 'Admin', '--owner', '2', '--force');
  assert.deepEqual([refusal.verdict, refusal.holder], ['taken', { name: 'admin', owner: 'staff' }]);
  assert.deepEqual(await store.getStatusAndOutput('claim', 'NIKE', '--owner', '1', '--force'), [0, 'NIKE\trenamed\n']);
});

test('a forced claim adopts an ownerless name only by its exact spelling', async (t) => {
  const store = await createAbsentStore(t);
  await store.runWithInput('kim\nKim\n', 'import', '-');
  assert.equal((await store.runJson('claim', 'KIM', '--owner', '1', '--force')).holder.owner, null);
  await store.runOk('claim', 'kim', '--owner', '1', '--force');
  await store.runOk('claim', 'Kim', '--owner', '2', '--force');
  assert.deepEqual(await store.getOwners(), { kim: '1', Kim: '2' });
});

test('every old name of an owner who renames often cools down in full', async (t) => {
  const store = await createStore(t);
  const names = ['first', 'second', 'third', 'fourth', 'fifth', 'sixth'];
  for (const name of names) await store.runOk('claim', name, '--owner', '1');
  await store.runOk('release', '--owner', '1');
  assert.deepEqual(await store.getVerdicts(...names), names.map(() => 'taken'));
  const { lines } = await store.runOk('lookup', '--owner', '1', '--all');
  assert.deepEqual(lines.map((line) => line.split('\t')[0]), [...names].reverse());
  await store.runOk('release', '--owner', '1', '--forget');
  assert.deepEqual(await store.getVerdicts(...names), names.map(() => 'available'));
});

test('a full bucket refuses new names as similar, except to the owner who holds one', async (t) => {
  const store = await createStore(t);
  const spellVariant = (index) => `x${index.toString(2).padStart(9, '0').replaceAll('0', 'i').replaceAll('1', 'l')}`;
  const server = await startServer(t, { db: store.db });
  const claims = Array.from({ length: 255 }, (_, index) => server.claim(`${index}`, spellVariant(index)));
  assert.deepEqual(new Set((await Promise.all(claims)).map((reply) => reply.status)), new Set([201]));
  await store.runOk('hold', spellVariant(300), '--owner', 'form');
  assert.deepEqual(await store.getVerdicts(spellVariant(301), spellVariant(0)), ['similar', 'taken']);
  assert.equal((await store.runJson('claim', spellVariant(301), '--owner', 'late')).verdict, 'similar');
  assert.equal((await store.runJson('claim', spellVariant(301), '--owner', '0')).verdict, 'similar');
  await store.runOk('claim', spellVariant(300), '--owner', 'user', '--from', 'form');
});

test('"." and ".." are rejected as new owner ids', async (t) => {
  const store = await createStore(t);
  for (const owner of ['.', '..']) {
    assertError(await store.run('claim', 'dotty', '--owner', owner), /URL path/);
    assertError(await store.run('claim', 'dotty', '--owner', owner, '--force'), /URL path/);
    assertError(await store.run('hold', 'dotty', '--owner', owner), /URL path/);
  }
  await store.runOk('claim', 'dotty', '--owner', '...');
});

test('erasing an owner whose cool-down has ended reports the erasure once', async (t) => {
  const store = await createStore(t, 'alice');
  await store.runOk('policy', 'set', 'cooldown=1s');
  await store.runOk('release', '--owner', '1');
  while ((await store.getVerdicts('alice'))[0] !== 'available') await sleep(100);
  assert.deepEqual(await store.runJson('release', '--owner', '1', '--erase'), { result: 'erased', name: null, owner: '1' });
  assert.deepEqual(await store.runJson('release', '--owner', '1', '--erase'), { result: 'not_found' });
});
