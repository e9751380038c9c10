// Keys for the tests of filters in Redis, and what a filter says of them.
import assert from 'node:assert/strict';
import { runDibs, runExpectingSuccess } from '../support/dibs.mjs';

/** `count` distinct keys, a line each. */
export function generateKeys(prefix, count) {
  return Array.from({ length: count }, (_, index) => `${prefix}${index}\n`).join('');
}

export function build(filter, input, ...options) {
  return runExpectingSuccess(['filter', 'build', filter, ...options], { input });
}

export function add(filter, input, ...options) {
  return runExpectingSuccess(['filter', 'add', filter, ...options], { input });
}

export function check(filter, input, ...options) {
  return runDibs(['filter', 'check', filter, ...options], { input });
}

export async function assertContains(filter, input, ...options) {
  const missing = await check(filter, input, '-v', ...options);
  assert.deepEqual([missing.status, missing.stderr, missing.stdout.slice(0, 99)], [1, '', '']);
}
