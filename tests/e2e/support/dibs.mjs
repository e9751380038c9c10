// Runs the dibs program as a subprocess, and creates temporary directories and stores.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createSharedDatabase } from './postgres.mjs';

export const root = fileURLToPath(new URL('../../../', import.meta.url));
export const program = resolve(process.env.DIBS_PROGRAM ?? join(root, 'build/dibs'));

// Removed on exit, so that a test's own cleanup, such as stopping a server, runs first.
const tempRoot = mkdtempSync(join(tmpdir(), 'dibs-test-'));
process.on('exit', () => rmSync(tempRoot, { recursive: true, force: true }));

/** Returns the path of a new, empty directory. */
export function createTempDirectory() {
  return mkdtempSync(join(tempRoot, 'directory-'));
}

/** Writes `content` to a file in a new directory, and returns its path. */
export function createTempFile(content, name = 'input') {
  const path = join(createTempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

/** Whether `createStoreLocation` returns PostgreSQL URLs. CTest runs most of its callers on both databases. */
export const onPostgres = Boolean(process.env.DIBS_TEST_POSTGRES);

/** Returns a path or URL, in the database under test, at which no store exists yet. */
export async function createStoreLocation() {
  return onPostgres ? createSharedDatabase() : join(createTempDirectory(), 'dibs.db');
}

/** Returns this process's environment without DIBS_DB and DIBS_TOKEN, plus `overrides`. */
export function buildEnvironment(overrides = {}) {
  return { ...process.env, DIBS_DB: undefined, DIBS_TOKEN: undefined, ...overrides };
}

/** Starts the program and returns the child process. The options are those of `spawn`. */
export function spawnDibs(args, { env, ...options } = {}) {
  return spawn(program, args, { cwd: tempRoot, env: buildEnvironment(env), ...options });
}

/** Waits for `child` to exit. In the result, `bytes` is its raw stdout and `lines` is stdout split into lines. */
export function waitForExit(child) {
  const stdoutChunks = [];
  const stderrChunks = [];
  child.stdout?.on('data', (chunk) => stdoutChunks.push(chunk));
  child.stderr?.on('data', (chunk) => stderrChunks.push(chunk));
  return new Promise((resolveResult, reject) => {
    child.on('error', reject);
    child.on('close', (status, signal) => {
      const bytes = Buffer.concat(stdoutChunks);
      const stdout = bytes.toString();
      const stderr = Buffer.concat(stderrChunks).toString();
      resolveResult({ status, signal, stdout, stderr, bytes, lines: stdout.split('\n').slice(0, -1) });
    });
  });
}

/** Runs the program until it exits, with `input` as its standard input. */
export function runDibs(args, { input, ...options } = {}) {
  const child = spawnDibs(args, options);
  child.stdin?.on('error', () => {}); // EPIPE: the program may exit before it reads all input
  child.stdin?.end(input);
  return waitForExit(child);
}

/** Like `runDibs`, but fails the test unless the exit status is 0. */
export async function runExpectingSuccess(args, options) {
  const result = await runDibs(args, options);
  assert.equal(result.status, 0, `dibs ${args.join(' ')}: ${result.stderr}${result.stdout}`);
  return result;
}

/** Asserts that a run exited with status 2 and that its stderr matches `expectedMessage`. */
export function assertError(result, expectedMessage) {
  assert.equal(result.status, 2, result.stderr + result.stdout);
  assert.match(result.stderr, expectedMessage);
}

/** Parses a run's stdout as JSON Lines. */
export function parseJsonLines(result) {
  return result.lines.map((line) => JSON.parse(line));
}

export async function findFreePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}
