// An import's memory is bounded. Too slow for `make test`; `make stress` runs it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { test } from 'node:test';

import { assertError, waitForExit, parseJsonLines, createTempDirectory, program, runExpectingSuccess } from '../support/dibs.mjs';

function* table(count, row) {
  yield 'name,id\n';
  for (let first = 0; first < count; first += 10_000) {
    let rows = '';
    for (let index = first; index < Math.min(first + 10_000, count); index++) rows += `${row(index)}\n`;
    yield rows;
  }
}

const newPath = () => join(createTempDirectory(), 'dibs.db');

async function importCapped(db, count, row) {
  const options = ['--column', 'name', '--owner-column', 'id', '--json', '--db', db];
  const child = spawn('prlimit', ['--data=1000000000', program, 'import', '-', ...options]);
  const [result] = await Promise.all([waitForExit(child), pipeline(table(count, row), child.stdin).catch(() => {})]);
  return result;
}

function assertAdded(result, count) {
  assert.equal(result.status, 0, result.stderr);
  assert.equal(parseJsonLines(result)[0].added, count);
}

/** A different name for each number, all in one bucket. */
const alike = (number, length) => number.toString(2).padStart(length, '0').replaceAll('0', 'i').replaceAll('1', 'l');
const bucketLimitMessage = /250000 names, or 8 MiB of them, are alike/;

test('20 million names with owners are imported in under 1 GB', async () => {
  const count = 20_000_000;
  assertAdded(await importCapped(newPath(), count, (id) => `user${(id * 7919) % count},${id}`), count);
});

test('a bucket takes 250,000 names, and no more', async () => {
  const db = newPath();
  const row = (id) => `${alike(id, 27)},${id}`;
  assertError(await importCapped(db, 250_001, row), bucketLimitMessage);
  assertAdded(await importCapped(db, 250_000, row), 250_000);
  assertAdded(await importCapped(db, 250_000, row), 0);
  assertError(await importCapped(db, 1, () => row(250_000)), bucketLimitMessage);
  await runExpectingSuccess(['claim', 'l'.repeat(27), '--owner', 'new', '--db', db]);
});

test('a bucket takes 8 MiB of long names, and no more', async () => {
  const row = (id) => `${alike(id, 1024)},`;
  assertError(await importCapped(newPath(), 8193, row), bucketLimitMessage);
  assertAdded(await importCapped(newPath(), 8192, row), 8192);
});

test('a bucket takes 8 MiB of names that grow elevenfold as they are folded', async () => {
  const row = (id) => `${'\ufdfa'.repeat(330)}${alike(id, 34)},`;
  assertAdded(await importCapped(newPath(), 8192, row), 8192);
});
