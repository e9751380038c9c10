// Input files shared by all implementations. Each is generated on first use.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand, runShell } from './processes.mjs';
import { dibs, settings } from './settings.mjs';

// In the build directory, because /tmp may be a tmpfs, where fsync costs nothing.
const tempDirectory = mkdtempSync(join(settings.build, 'bench-'));
process.on('exit', () => rmSync(tempDirectory, { recursive: true, force: true }));

const dataDirectory = settings.data ?? tempDirectory;
mkdirSync(dataDirectory, { recursive: true });

const generator = join(settings.build, 'bench/bench-names');

/**
 * Returns a temporary path, after removing any file there and its SQLite side files.
 * @param {string} name
 */
export function prepareTempPath(name) {
  const path = join(tempDirectory, name);
  for (const suffix of ['', '-wal', '-shm', '-journal']) {
    rmSync(path + suffix, { force: true });
  }
  return path;
}

/**
 * @param {string} name
 * @param {(path: string) => Promise<unknown>} createFile
 */
export async function getOrCreateFile(name, createFile) {
  const path = join(dataDirectory, name);
  if (!existsSync(path)) {
    console.error(`generating ${name}`);
    rmSync(`${path}.part`, { force: true });
    await createFile(`${path}.part`);
    renameSync(`${path}.part`, path);
  }
  return path;
}

/**
 * Returns a file of distinct, unsorted names.
 * @param {number} count
 */
export const getNamesFile = (count) =>
  getOrCreateFile(`names-${count}.txt`, (path) =>
    runShell('"$1" "$2" >"$3"', generator, `${count}`, path),
  );

/**
 * Returns the same names as a CSV file with the columns name and owner.
 * @param {number} count
 */
export const getOwnersFile = (count) =>
  getOrCreateFile(`owners-${count}.csv`, async (path) => {
    const program = 'BEGIN { print "name,owner" } { print $0 ",user-" NR }';
    await runShell('awk "$1" "$2" >"$3"', program, await getNamesFile(count), path);
  });

/**
 * @typedef {object} Queries
 * @property {string} path
 * @property {string} answers a file with one byte per query: 1 if the name is taken, else 0
 * @property {Buffer} isTaken the contents of that file
 * @property {number} takenCount the number of taken names
 */

/**
 * Returns `count` queries, whose taken names are among the first `nameCount` generated names.
 * @param {number} nameCount
 * @param {number} count
 * @param {number} [freePercent]
 * @returns {Promise<Queries>}
 */
export async function getQueriesFile(nameCount, count, freePercent = 95) {
  const baseName = `queries-${nameCount}-${count}-${freePercent}`;
  const answers = join(dataDirectory, `${baseName}.answers`);
  const path = await getOrCreateFile(`${baseName}.txt`, (output) => {
    const command = [generator, `${count}`, `${nameCount}`, `${freePercent}`, answers];
    return runShell('"${@:2}" >"$1"', output, ...command);
  });
  const isTaken = readFileSync(answers);
  return { path, answers, isTaken, takenCount: isTaken.reduce((sum, flag) => sum + flag, 0) };
}

/**
 * Returns a store of names without owners, for read-only jobs.
 * @param {number} count
 */
export const getStore = (count) =>
  getOrCreateFile(`store-${count}.db`, async (path) =>
    runCommand([dibs, 'import', await getNamesFile(count), '--db', path]),
  );

/**
 * Returns the command that imports getOwnersFile().
 * @param {number} count
 * @param {string} store
 */
export async function buildImportCommand(count, store) {
  const columns = ['--column', 'name', '--owner-column', 'owner'];
  return [dibs, 'import', await getOwnersFile(count), ...columns, '--db', store];
}

/** @param {string} store */
export const countStoredNames = async (store) =>
  Number(JSON.parse(await runCommand([dibs, 'stats', '--json', '--db', store])).names);

/** @param {string} path */
export const readLines = (path) => readFileSync(path, 'utf8').split('\n').slice(0, -1);

/** @param {string} path */
export const countLines = async (path) => Number(await runShell('wc -l <"$1"', path));
