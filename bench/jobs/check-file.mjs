// Compares dibs check --file with grep.
import assert from 'node:assert/strict';
import { countLines, prepareTempPath, getNamesFile, getQueriesFile } from '../harness/data.mjs';
import { readLines, getStore } from '../harness/data.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { timeCommand } from '../harness/processes.mjs';
import { formatCompact, printTable } from '../harness/report.mjs';
import { dibs, settings } from '../harness/settings.mjs';

/** @typedef {import('../harness/data.mjs').Queries} Queries */

/**
 * Times the command, then checks every verdict.
 * @param {string} store
 * @param {Queries} queries
 */
export async function timeCheckFile(store, { path, isTaken }) {
  const output = prepareTempPath('verdicts.txt');
  const command = [dibs, 'check', '--file', path, '--db', store];
  const sample = await timeCommand(command, { output, allowExitStatus1: true });
  const lines = readLines(output);
  assert.equal(lines.length, isTaken.length);
  lines.forEach((line, index) => assert.equal(line.endsWith('\ttaken'), !!isTaken[index], line));
  return sample;
}

/**
 * @param {string} names
 * @param {Queries} queries
 */
async function timeGrep(names, { path, takenCount }) {
  const output = prepareTempPath('matches.txt');
  const sample = await timeCommand(['grep', '-Fxf', names, path], { output });
  assert.equal(await countLines(output), takenCount);
  return sample;
}

export async function benchmarkCheckFile() {
  const size = settings.sizes[0];
  const store = await getStore(size);
  const names = await getNamesFile(size);
  const cases = [];
  for (const freePercent of [95, 0]) {
    const queries = await getQueriesFile(size, size, freePercent);
    const results = await runInterleaved([
      { name: 'dibs', run: () => timeCheckFile(store, queries) },
      {
        name: 'grep -Fxf',
        target: freePercent ? 30 : undefined,
        run: () => timeGrep(names, queries),
      },
    ]);
    cases.push({
      label: `${formatCompact(size)} against ${formatCompact(size)}, ${freePercent}% free`,
      results,
    });
  }
  printTable({
    title: 'Checking a file of names',
    methodology:
      'Both are exact. grep runs in the C locale and reads the list of taken names each time; ' +
      'dibs opens a store that was imported beforehand, and prints a verdict for every name.',
    keys: ['seconds', 'memory'],
    cases,
  });
}
