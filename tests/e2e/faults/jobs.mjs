// Commands to interrupt, and what must hold afterwards: all of the change or none, and all of it
// if the command said so.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

import { runDibs, waitForExit, createTempFile, createTempDirectory, spawnDibs, runExpectingSuccess } from '../support/dibs.mjs';
import { INJECTION_POINT_COUNT, numbered } from './faults.mjs';

const old = [...numbered('old', 1500), 'Émile', 'bat.man'];
const table = (names) => createTempFile(`name,id\n${names.map((name) => `${name},${name}`).join('\n')}`);
const importing = (names) => ['import', table(names), '--column', 'name', '--owner-column', 'id'];
const lines = (names) => createTempFile(names.join('\n'));

const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** Everything in the store bar its times, once it has passed `dibs verify`. */
async function storeState(cwd) {
  if (!existsSync(join(cwd, 'dibs.db'))) return 'no store';
  const verified = await runDibs(['verify'], { cwd });
  const { stdout } = await runExpectingSuccess(['export'], { cwd });
  return `${verified.status} ${digest(stdout.replace(/"\d{4}-[^"]+Z"/g, ''))}`;
}

async function filterState(cwd) {
  return digest(readFileSync(join(cwd, 'keys.filter')));
}

async function makeStore(cwd) {
  await runExpectingSuccess(importing(old), { cwd });
  await runExpectingSuccess(['policy', 'set', 'unicode=on'], { cwd });
  await runExpectingSuccess(['claim', 'logged', '--owner', 'logged'], { cwd });
}

async function makeStoreWithoutSnapshot(cwd) {
  await makeStore(cwd);
  execFileSync('sqlite3', ['dibs.db', "UPDATE snapshot SET bytes = x'00' WHERE number = 2"], { cwd });
}

const makeFilter = (cwd) => runExpectingSuccess(['filter', 'build', 'keys.filter', lines(old), '--items', '3000000'], { cwd });

export const writingJobs = {
  'a rename': { prepare: makeStore, args: ['claim', 'Zoë', '--owner', 'old7'] },
  'an import into a new store': { prepare() {}, args: importing(old) },
  'a small import into a store': { prepare: makeStore, args: importing(['old1', 'OLD2', ...numbered('new', 50)]) },
  'an import that replaces the filter': { prepare: makeStore, args: importing(numbered('new', 4000)) },
  'an import of JSON': { prepare() {}, args: ['import', lines(numbered('a.rather.long.name.', 20).map((name) => JSON.stringify({ name })))] },
  'a rebuild of the filter': { prepare: makeStoreWithoutSnapshot, args: ['verify', '--repair'] },
  "a filter file's save": { prepare: makeFilter, state: filterState, args: ['filter', 'add', 'keys.filter', lines(['new'])] },
};

// Too slow for the quick run.
if (INJECTION_POINT_COUNT >= 20) {
  const long = numbered('user', 15_000).map((name) => name.padEnd(1000, 'x'));
  writingJobs['an import that sorts on disk'] = { prepare() {}, args: ['import', lines(long)] };
}

const readFaults = ['read', 'memory', 'descriptors'];

export const readingJobs = {
  'a check': { faults: readFaults, prepare: makeStore, args: ['check', 'émile', 'batman', 'adm1n', 'old3', 'logged', 'free'] },
  'a check through the filter': { faults: readFaults, prepare: makeStore, args: ['check', '--file', lines([...old, 'logged', 'ÉMILE'])] },
  'an export': { faults: readFaults, prepare: makeStore, args: ['export'] },
  "a filter file's check": { faults: readFaults, prepare: makeFilter, state: filterState, args: ['filter', 'check', 'keys.filter', lines(old)] },
};

/** Runs a job without faults, to record the expected output and state. */
export async function recordBaseline({ prepare, args, state = storeState }) {
  const original = createTempDirectory();
  await prepare(original);
  const cwd = createTempDirectory();

  /** Starts the job on a fresh copy of its files. */
  function startJob(env) {
    rmSync(cwd, { recursive: true });
    cpSync(original, cwd, { recursive: true });
    return spawnDibs(args, { cwd, env, timeout: 120_000, killSignal: 'SIGABRT' });
  }

  const before = await state(original);
  const began = Date.now();
  const clean = await waitForExit(startJob());
  const milliseconds = Date.now() - began;
  assert.ok([0, 1].includes(clean.status), clean.stderr);
  const after = await state(cwd);
  assert.doesNotMatch(after, /^[12] /);
  const stripRate = (output) => output.replace(/rate.*/g, '');

  async function assertOutcome(result, injectionPoint) {
    const description = `${injectionPoint}: ${result.signal ?? result.status}: ${result.stderr}`;
    const now = await state(cwd);
    if (result.status === 2 || result.signal === 'SIGKILL') {
      assert.ok(result.signal || /^dibs: \S/m.test(result.stderr), description);
      assert.ok(stripRate(clean.stdout).startsWith(stripRate(result.stdout)), `${description}${result.stdout.slice(0, 500)}`);
      assert.ok(now === before || now === after, `half done at ${description}`);
    } else {
      assert.equal(result.status, clean.status, description);
      assert.ok(stripRate(result.stdout) === stripRate(clean.stdout), `${description}${result.stdout.slice(0, 500)}`);
      assert.equal(now, after, `lost at ${description}`);
    }
    if (now !== after) {
      await runExpectingSuccess(args, { cwd });
      assert.equal(await state(cwd), after, `not repeatable after ${description}`);
    }
  }

  return { startJob, assertOutcome, milliseconds };
}
