// dibs demo: its store, and the routes that explain a check.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { assertError, runDibs, waitForExit, createTempDirectory, spawnDibs } from '../support/dibs.mjs';
import { getWithoutToken, startDemo } from './site.mjs';

test('the demo ignores DIBS_DB, prints an example request and removes its temporary store', async (t) => {
  const [tempDirectory, userDirectory] = [createTempDirectory(), createTempDirectory()];
  const demo = await startDemo(t, { TMPDIR: tempDirectory, DIBS_DB: join(userDirectory, 'dibs.db') });
  assert.deepEqual(await demo.verdicts(['batman', 'superman']), ['taken', 'taken']);
  assert.equal(readdirSync(tempDirectory).length, 1);

  const { status, stdout } = await demo.stop('SIGINT');
  assert.equal(status, 0);
  assert.ok(stdout.includes(`curl '${demo.url}/v1/check?name=batman`), stdout);
  assert.deepEqual([...readdirSync(tempDirectory), ...readdirSync(userDirectory)], []);
});

test('the temporary store is removed if the demo is killed while it generates names', async () => {
  for (const signal of ['SIGINT', 'SIGKILL']) {
    const TMPDIR = createTempDirectory();
    const child = spawnDibs(['demo', '--names', '20000000'], { env: { TMPDIR } });
    const exitResult = waitForExit(child);
    await once(child.stderr, 'data');
    assert.equal(readdirSync(TMPDIR).length, 1);
    child.kill(signal);
    assert.equal((await exitResult).signal, signal);
    assert.deepEqual(readdirSync(TMPDIR), []);
  }
});

test('an invalid --names or a missing TMPDIR is an error that names the cause', async () => {
  assertError(await runDibs(['demo', '--names', 'many']), /--names takes a whole number/);
  const TMPDIR = join(createTempDirectory(), 'missing');
  assertError(await runDibs(['demo'], { env: { TMPDIR } }), /cannot create a directory in .*missing/);
});

test('/demo/explain agrees with the verdict, the filter bits and the database metrics', async (t) => {
  const demo = await startDemo(t);
  const fetchExplanation = async (name) => (await getWithoutToken(demo, `/demo/explain?name=${name}`)).json;
  const falsePositive = (await getWithoutToken(demo, '/demo/false-positive')).json.name;
  const freeNames = Array.from({ length: 20 }, (_, index) => `nobody.yet${index}`);
  const expected = { 'Bat.Man': 'similar', admin: 'reserved', ab: 'invalid', batman: 'taken' };

  let databaseCheckCount = 0;
  const before = await demo.metrics();
  for (const name of [...Object.keys(expected), falsePositive, ...freeNames]) {
    const { verdict, filter, asked_database, false_positive } = await fetchExplanation(name);
    databaseCheckCount += asked_database;
    assert.equal(verdict, expected[name] ?? 'available');
    assert.equal(false_positive, verdict === 'available' && asked_database);
    assert.equal(filter === null, ['reserved', 'invalid'].includes(verdict));
    if (!filter) continue;
    assert.equal(filter.maybe, filter.bits.every((bit) => bit.set));
    for (const { position, set } of filter.bits) {
      assert.equal(filter.block[position - filter.block_start], set ? '1' : '0');
    }
  }
  const after = await demo.metrics();
  assert.equal(after.dibs_database_checks_total - before.dibs_database_checks_total, databaseCheckCount);
  assert.equal((await fetchExplanation(falsePositive)).false_positive, true);
});
