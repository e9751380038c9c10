// Times the registry's commands and routes that have no peer, on both stores.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import {
  countLines,
  prepareTempPath,
  buildImportCommand,
  countStoredNames,
} from '../harness/data.mjs';
import { getQueriesFile, readLines } from '../harness/data.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { readMemoryUsage, runCommand, stopProcess, timeCommand } from '../harness/processes.mjs';
import { formatCompact, printTable } from '../harness/report.mjs';
import { runPsql, startDibs, startPostgres } from '../harness/servers.mjs';
import { dibs, settings } from '../harness/settings.mjs';
import { applyLoad } from '../harness/wrk.mjs';
import { timeCheckFile } from './check-file.mjs';

/** @typedef {import('../harness/data.mjs').Queries} Queries */

/**
 * Returns `queries` with "é" prepended to each name, so that all are free.
 * @param {Queries} queries
 */
function addAccents(queries) {
  const path = prepareTempPath('accented.txt');
  writeFileSync(
    path,
    readLines(queries.path)
      .map((name) => `é${name}\n`)
      .join(''),
  );
  return { ...queries, path, isTaken: Buffer.alloc(queries.isTaken.length), takenCount: 0 };
}

/** @param {string} store */
async function timeStartUp(store) {
  const startTime = performance.now();
  const { child } = await startDibs(store, { singleCore: false });
  const sample = { seconds: (performance.now() - startTime) / 1000, ...readMemoryUsage(child) };
  await stopProcess(child);
  return sample;
}

/**
 * @param {string} store
 * @param {number} size
 */
async function timeExport(store, size) {
  const output = prepareTempPath('export.jsonl');
  const sample = await timeCommand([dibs, 'export', '--db', store], { output });
  assert((await countLines(output)) >= size);
  return sample;
}

/**
 * @param {() => Promise<string>} createEmptyStore
 * @param {number} size
 */
async function timeCommands(createEmptyStore, size) {
  let store = '';
  async function timeImport() {
    store = await createEmptyStore();
    const sample = await timeCommand(await buildImportCommand(size, store));
    assert.equal(await countStoredNames(store), size);
    return sample;
  }
  const imports = await runInterleaved([{ name: 'import, with owners', run: timeImport }]);
  await runCommand([dibs, 'policy', 'set', 'unicode=on', '--db', store]);

  const count = Math.min(size, 200_000);
  const mixed = await getQueriesFile(size, count);
  const taken = await getQueriesFile(size, count, 0);
  const unicode = addAccents(mixed);
  const otherResults = await runInterleaved([
    { name: `check ${formatCompact(count)}, 95% free`, run: () => timeCheckFile(store, mixed) },
    { name: `check ${formatCompact(count)}, taken`, run: () => timeCheckFile(store, taken) },
    { name: `check ${formatCompact(count)}, Unicode`, run: () => timeCheckFile(store, unicode) },
    { name: 'check one', run: () => timeCommand([dibs, 'check', 'just.this.one', '--db', store]) },
    { name: 'export', run: () => timeExport(store, size) },
    { name: 'verify', run: () => timeCommand([dibs, 'verify', '--db', store]) },
    { name: 'serve, until ready', run: () => timeStartUp(store) },
  ]);
  return { store, mixed, taken, results: [...imports, ...otherResults] };
}

let holdRunCount = 0;

/** @param {{store: string, mixed: Queries, taken: Queries}} inputs */
async function timeRoutes({ store, mixed, taken }) {
  const server = await startDibs(store, { singleCore: false });
  /** @param {string[]} requests */
  const measureLoad = (...requests) => applyLoad(server, { requests, connections: 64 });
  const results = await runInterleaved([
    { name: 'check, 95% free', run: () => measureLoad('check', mixed.path) },
    { name: 'check, taken', run: () => measureLoad('check', taken.path) },
    {
      name: 'check, with 5 suggestions',
      run: () => measureLoad('check', taken.path, '&suggest=5'),
    },
    { name: 'hold', run: () => measureLoad('claim', `h${holdRunCount++}t`, '/hold') },
  ]);
  await stopProcess(server.child);
  return results;
}

export async function benchmarkOtherRegistryCommands() {
  const postgres = await startPostgres();
  const stores = {
    SQLite: async () => prepareTempPath('others.db'),
    PostgreSQL: () => runPsql(postgres, 'DROP SCHEMA IF EXISTS dibs CASCADE').then(() => postgres),
  };
  const commands = [];
  const routes = [];
  for (const [kind, createEmptyStore] of Object.entries(stores)) {
    for (const size of settings.sizes) {
      const label = `${kind}, ${formatCompact(size)} names`;
      const { results, ...inputs } = await timeCommands(createEmptyStore, size);
      commands.push({ label, results });
      routes.push({ label, results: await timeRoutes(inputs) });
    }
  }
  printTable({
    title: 'Other registry commands',
    methodology: "Memory is a command's peak, and the anonymous memory of an idle server.",
    keys: ['seconds', 'memory'],
    cases: commands,
    hasPeers: false,
  });
  printTable({
    title: 'Other routes',
    methodology: '64 connections, with the server free to use every core.',
    keys: ['requests', 'p99', 'failed'],
    cases: routes,
    hasPeers: false,
  });
}
