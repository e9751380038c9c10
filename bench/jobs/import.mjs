// Compares dibs import into a new store with the sqlite3 shell.
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import {
  prepareTempPath,
  buildImportCommand,
  getNamesFile,
  countStoredNames,
  getOwnersFile,
} from '../harness/data.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { runCommand, timeCommand } from '../harness/processes.mjs';
import { formatCompact, printTable } from '../harness/report.mjs';
import { dibs, settings } from '../harness/settings.mjs';

const tuning = 'PRAGMA page_size=16384; PRAGMA cache_size=-2000000; PRAGMA journal_mode=OFF';

/**
 * @param {number} size
 * @param {boolean} withOwners
 */
async function timeDibs(size, withOwners) {
  const store = prepareTempPath('imported.db');
  const sample = await timeCommand(
    withOwners
      ? await buildImportCommand(size, store)
      : [dibs, 'import', await getNamesFile(size), '--db', store],
  );
  assert.equal(await countStoredNames(store), size);
  return { ...sample, disk: statSync(store).size };
}

/**
 * @param {number} size
 * @param {boolean} withOwners
 * @param {string[]} pragmas
 */
async function timeSqlite(size, withOwners, pragmas) {
  const database = prepareTempPath('imported.db');
  const name = 'name TEXT UNIQUE COLLATE NOCASE';
  const steps = withOwners
    ? [
        `CREATE TABLE users (${name}, owner TEXT UNIQUE)`,
        `.import --csv --skip 1 "${await getOwnersFile(size)}" users`,
      ]
    : [`CREATE TABLE users (${name})`, `.import "${await getNamesFile(size)}" users`];
  const sample = await timeCommand(['sqlite3', database, ...pragmas, ...steps]);
  assert.equal(
    Number(await runCommand(['sqlite3', database, 'SELECT max(rowid) FROM users'])),
    size,
  );
  return { ...sample, disk: statSync(database).size };
}

export async function benchmarkImport() {
  const cases = [];
  for (const size of settings.sizes) {
    for (const withOwners of [false, true]) {
      const namesTarget = size >= 20_000_000 ? 7 : 5;
      const target = withOwners ? 2 : namesTarget;
      const results = await runInterleaved([
        { name: 'dibs', run: () => timeDibs(size, withOwners) },
        { name: 'sqlite3, tuned', target, run: () => timeSqlite(size, withOwners, [tuning]) },
        { name: 'sqlite3, default settings', target, run: () => timeSqlite(size, withOwners, []) },
      ]);
      cases.push({
        label: `${formatCompact(size)} names${withOwners ? ' with owners' : ''}`,
        results,
      });
    }
  }
  printTable({
    title: 'Import',
    methodology:
      'Into a new file. The peer is `.import` into a `UNIQUE COLLATE NOCASE` column, with a ' +
      'unique owner column where there are owners. Tuned, it has 16 KiB pages, a 2 GB cache and ' +
      'no journal. dibs also applies the name rules and builds its filter.',
    keys: ['seconds', 'memory', 'disk'],
    cases,
  });
}
