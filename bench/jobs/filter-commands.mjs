// Compares dibs filter build and check with DCSO's bloom.
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { countLines, prepareTempPath, getNamesFile, getQueriesFile } from '../harness/data.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { timeCommand } from '../harness/processes.mjs';
import { formatCompact, printTable } from '../harness/report.mjs';
import { dibs, settings } from '../harness/settings.mjs';

const rate = 0.01;

/**
 * @param {string[]} command
 * @param {string} filter
 * @param {string} input
 */
async function timeBuild(command, filter, input) {
  return { ...(await timeCommand(command, { input })), disk: statSync(filter).size };
}

/**
 * @param {string[]} command
 * @param {import('../harness/data.mjs').Queries} queries
 * @returns {Promise<import('../harness/measure.mjs').Sample>}
 */
async function timeCheck(command, { path, isTaken, takenCount }) {
  const output = prepareTempPath('matches.txt');
  const sample = await timeCommand(command, { input: path, output });
  const falsePositiveCount = (await countLines(output)) - takenCount;
  const absent = isTaken.length - takenCount;
  assert(
    falsePositiveCount >= 0 && falsePositiveCount <= 1.5 * rate * absent,
    `${command[0]} reported ${falsePositiveCount} false positives in ${absent} absent keys`,
  );
  return absent ? { ...sample, falsePositives: falsePositiveCount / absent } : sample;
}

/** @param {number} size */
async function measureCases(size) {
  const names = await getNamesFile(size);
  const dibsFilter = prepareTempPath('names.dibs');
  const peerFilter = prepareTempPath('names.bloom');
  const isLarge = size >= 20_000_000;
  const build = [dibs, 'filter', 'build', dibsFilter, '--rate', `${rate}`];
  const create = ['bloom', 'create', '-p', `${rate}`, '-n', `${size}`, peerFilter];
  const builds = await runInterleaved([
    { name: 'dibs', run: () => timeBuild(build, dibsFilter, names) },
    {
      name: 'DCSO bloom',
      target: isLarge ? 10 : 5,
      run: () => timeBuild(create, peerFilter, names),
    },
  ]);
  const cases = [{ label: `Build, ${formatCompact(size)}`, results: builds }];
  const checkTarget = isLarge ? 10 : 8;
  for (const absent of [95, 0]) {
    const queries = await getQueriesFile(size, size, absent);
    const results = await runInterleaved([
      { name: 'dibs', run: () => timeCheck([dibs, 'filter', 'check', dibsFilter], queries) },
      {
        name: 'DCSO bloom',
        target: absent ? checkTarget : undefined,
        run: () => timeCheck(['bloom', 'check', peerFilter], queries),
      },
    ]);
    cases.push({ label: `Check, ${formatCompact(size)}, ${absent}% absent`, results });
  }
  return cases;
}

export async function benchmarkFilterCommands() {
  const cases = [];
  for (const size of settings.sizes) {
    cases.push(...(await measureCases(size)));
  }
  printTable({
    title: 'Filter commands',
    methodology:
      'End-to-end times at a 1% rate, from a cached file to a file. DCSO bloom is given the number ' +
      'of keys; dibs counts them, and syncs its file to disk. DCSO bloom writes ' +
      'each match separately, which slows it where most keys are present.',
    keys: ['seconds', 'memory', 'disk', 'falsePositives'],
    cases,
  });
}
