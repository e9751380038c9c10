// Fixtures for the tests of `dibs follow`: a database with a store and a site's users table.
import assert from 'node:assert/strict';

import { parseJsonLines, runExpectingSuccess } from '../support/dibs.mjs';
import { createDatabase, Postgres, runSql } from '../support/postgres.mjs';
import { waitUntil } from '../support/server.mjs';

export const postgres = await Postgres.createTemporary();
export const CREATE_USERS = 'CREATE TABLE users (id int UNIQUE DEFERRABLE, name text UNIQUE DEFERRABLE, bio text);';
export const FOLLOW_OPTIONS = ['--table', 'users', '--column', 'name', '--owner-column', 'id'];

export async function createSite(script = CREATE_USERS, options = '') {
  const db = await createDatabase(postgres.url, options);
  await runExpectingSuccess(['init', '--db', db]);
  await runSql(db, script);
  return db;
}

export const runFollow = (db, args = FOLLOW_OPTIONS) => runExpectingSuccess(['follow', '--db', db, ...args]);

const SELECT_PENDING = 'SELECT id FROM dibs.queue UNION ALL SELECT id FROM dibs.departures LIMIT 1';
export const waitForEmptyQueue = (db) => waitUntil(async () => !(await runSql(db, SELECT_PENDING)).length);

/** Returns the owned names as sorted NAME|OWNER strings. */
export async function listOwnedNames(db) {
  const records = parseJsonLines(await runExpectingSuccess(['export', '--db', db]));
  return records
    .filter(({ name, state = 'owned' }) => name !== undefined && state === 'owned')
    .map(({ name, owner }) => `${name}|${owner ?? ''}`)
    .sort();
}

export async function assertMirrored(db, query = 'SELECT name, id FROM users WHERE name IS NOT NULL') {
  await waitForEmptyQueue(db);
  assert.deepEqual(await listOwnedNames(db), (await runSql(db, query)).sort());
}
