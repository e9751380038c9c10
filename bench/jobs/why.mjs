// Compares four in-process ways to check a name: table scan, index, hash map and dibs.
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { drawBarChart } from '../harness/chart.mjs';
import { getOrCreateFile, getNamesFile, getQueriesFile, getStore } from '../harness/data.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { runCommand } from '../harness/processes.mjs';
import { formatCompact, formatNumber, formatMegabytes, printTable } from '../harness/report.mjs';
import { settings } from '../harness/settings.mjs';

/**
 * @param {number} size
 * @param {'plain' | 'indexed'} kind
 */
function getUsersTable(size, kind) {
  return getOrCreateFile(`users-${size}-${kind}.db`, async (path) => {
    const steps = [
      'CREATE TABLE users (name TEXT COLLATE NOCASE)',
      `.import "${await getNamesFile(size)}" users`,
      ...(kind === 'indexed' ? ['CREATE UNIQUE INDEX users_name ON users (name)'] : []),
    ];
    await runCommand(['sqlite3', path, ...steps]);
  });
}

/** @param {number} size */
async function createMethods(size) {
  const indexed = await getUsersTable(size, 'indexed');
  const store = await getStore(size);
  return [
    { name: 'Table scan', method: 'sqlite', source: await getUsersTable(size, 'plain'), batch: 1 },
    { name: 'Indexed query', method: 'sqlite', source: indexed, batch: 1 },
    { name: 'Indexed query, batch of 1,000', method: 'sqlite', source: indexed, batch: 1000 },
    {
      name: 'Hash map in memory',
      method: 'hash-map',
      source: await getNamesFile(size),
      batch: 1000,
    },
    { name: 'dibs', method: 'dibs', source: store, batch: 1 },
    { name: 'dibs, batch of 1,000', method: 'dibs', source: store, batch: 1000 },
  ];
}

/**
 * @param {{method: string, source: string, batch: number}} variant
 * @param {import('../harness/data.mjs').Queries} queries
 */
async function measureLookups({ method, source, batch }, { path, answers }) {
  const program = join(settings.build, 'bench/bench-lookups');
  const args = [method, source, path, answers, `${batch}`, `${settings.seconds}`];
  const sample = JSON.parse(await runCommand([program, ...args]));
  return { ...sample, disk: statSync(source).size };
}

/**
 * @param {number} size
 * @param {import('../harness/measure.mjs').Result[]} results
 */
function drawChart(size, results) {
  /** @param {string} key */
  const getMedians = (key) => results.map(({ metrics }) => metrics[key].median);
  const chart = drawBarChart(
    `Checking a name among ${formatCompact(size)}, with 95% of queries free`,
    results.map(({ name }) => name),
    [
      { title: 'Checks per second', values: getMedians('checks'), format: formatCompact },
      { title: 'Anonymous memory', values: getMedians('memory'), format: formatMegabytes },
      { title: 'With mapped files', values: getMedians('resident'), format: formatMegabytes },
      {
        title: 'Database reads per 1,000 checks',
        values: getMedians('reads'),
        format: formatNumber,
      },
    ],
  );
  const path = join(settings.build, 'why-a-filter.svg');
  writeFileSync(path, chart);
  console.error(`wrote ${path}`);
}

export async function benchmarkLookupMethods() {
  const size = settings.servedNameCount;
  const methods = await createMethods(size);
  const cases = [];
  for (const freePercent of [95, 0]) {
    const queries = await getQueriesFile(size, Math.min(size, 2_000_000), freePercent);
    const results = await runInterleaved(
      methods.map((variant) => ({
        name: variant.name,
        run: () => measureLookups(variant, queries),
      })),
    );
    cases.push({ label: `${freePercent}% free`, results });
  }
  printTable({
    title: 'Why a filter',
    methodology:
      `${formatCompact(size)} names; one thread, no network, warm caches; every answer checked. The ` +
      "queries are SQLite's, prepared and memory-mapped, with one transaction per call. The hash " +
      'map is GLib\'s, and alone is neither durable nor shared. "Memory" is anonymous memory. A ' +
      'read of the table scan covers the whole table.',
    keys: ['checks', 'memory', 'resident', 'disk', 'reads'],
    cases,
    hasPeers: false,
  });
  drawChart(size, cases[0].results);
}
