// Compares durable claims over HTTP with Node and PostgreSQL.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  prepareTempPath,
  buildImportCommand,
  countStoredNames,
  getOwnersFile,
} from '../harness/data.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { runCommand } from '../harness/processes.mjs';
import { formatCompact, formatNumber, printTable } from '../harness/report.mjs';
import { runPsql, startDibs, startPeer, startPostgres } from '../harness/servers.mjs';
import { settings } from '../harness/settings.mjs';
import { applyLoad } from '../harness/wrk.mjs';

let runCount = 0;

/**
 * Claims new names, then checks that the database has every one that was acknowledged.
 * @param {import('../harness/servers.mjs').Server} server
 * @param {number} connections
 * @param {() => Promise<number>} countNames
 */
async function measureClaims(server, connections, countNames) {
  const initialCount = await countNames();
  const sample = await applyLoad(server, { requests: ['claim', `r${runCount++}t`], connections });
  await sleep(1000); // in-flight claims must not slow the next implementation
  const storedCount = (await countNames()) - initialCount;
  assert(
    storedCount >= sample.successCount,
    `${sample.successCount} were acknowledged, ${storedCount} stored`,
  );
  return sample;
}

/**
 * @param {string} name
 * @param {string} store
 * @param {number} size
 */
async function setUpDibs(name, store, size) {
  await runCommand(await buildImportCommand(size, store));
  const server = await startDibs(store, { singleCore: false });
  return { name, server, countNames: () => countStoredNames(store) };
}

/**
 * @param {string} database
 * @param {number} size
 */
async function setUpNodePeer(database, size) {
  await runPsql(
    database,
    'CREATE TABLE users (name text COLLATE "C" NOT NULL, owner text COLLATE "C" NOT NULL)',
    `\\copy users FROM '${await getOwnersFile(size)}' CSV HEADER`,
    'CREATE UNIQUE INDEX ON users (lower(name))',
    'CREATE UNIQUE INDEX ON users (owner)',
  );
  return {
    name: 'Node + PostgreSQL',
    target: 2,
    server: await startPeer('node-postgres', { singleCore: false, database }),
    countNames: async () => Number(await runPsql(database, 'SELECT count(*) FROM users')),
  };
}

export async function benchmarkClaims() {
  const size = settings.sizes[0];
  const database = await startPostgres();
  const implementations = [
    await setUpDibs('dibs', prepareTempPath('claims.db'), size),
    await setUpNodePeer(database, size),
    await setUpDibs('dibs on PostgreSQL', database, size),
  ];
  await runPsql(database, 'VACUUM ANALYZE', 'CHECKPOINT');

  const cases = [];
  for (const connections of settings.connections) {
    const results = await runInterleaved(
      implementations.map(({ server, countNames, ...labels }) => ({
        ...labels,
        run: () => measureClaims(server, connections, countNames),
      })),
    );
    cases.push({ label: `${formatNumber(connections)} clients`, results });
  }
  printTable({
    title: 'Durable claims',
    methodology:
      `New names for new owners, added to ${formatCompact(size)}. Each is on disk before its ` +
      'reply, and servers may use every core. The peer runs a prepared `INSERT` against unique indexes ' +
      'on the name and the owner, from a pool of 32 connections on a Unix socket.',
    keys: ['requests', 'p99', 'failed'],
    cases,
  });
}
