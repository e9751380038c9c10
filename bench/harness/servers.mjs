// Starts the servers under test, each on its own loopback port or Unix socket.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getNamesFile } from './data.mjs';
import { serverAffinity, runCommand, runShell, startProcess } from './processes.mjs';
import { resolveBenchPath, dibs } from './settings.mjs';

/** @typedef {import('./processes.mjs').ChildProcess} ChildProcess */
/** @typedef {{child: ChildProcess, port: number, url: string}} Server */

export const token = randomUUID();

async function findFreePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (probe.address());
  await once(probe.close(), 'close');
  return port;
}

/**
 * @param {string[]} command
 * @param {import('./processes.mjs').SpawnOptions} options
 * @param {() => Promise<unknown>} isReady a rejection counts as false
 */
async function startAndWait(command, options, isReady) {
  const { child, captured } = startProcess(command, options);
  const deadline = Date.now() + 120_000;
  while (!(await isReady().catch(() => false))) {
    if (child.exitCode !== null || child.signalCode || Date.now() > deadline) {
      throw new Error(`${command.join(' ')} did not start: ${captured.stderr}`);
    }
    await sleep(5);
  }
  return child;
}

/**
 * @param {(port: number) => string[]} buildCommand
 * @param {boolean} singleCore
 * @returns {Promise<Server>}
 */
async function startHttp(buildCommand, singleCore) {
  const port = await findFreePort();
  const url = `http://127.0.0.1:${port}`;
  const command = [...(singleCore ? serverAffinity : []), ...buildCommand(port)];
  const env = { DIBS_TOKEN: token, NODE_ENV: 'production' };
  const child = await startAndWait(command, { env }, async () => (await fetch(`${url}/readyz`)).ok);
  return { child, port, url };
}

/**
 * @param {string} store
 * @param {{singleCore: boolean}} options
 */
export function startDibs(store, { singleCore }) {
  const options = ['--db', store, '--rate-limit', '0', ...(singleCore ? ['--threads', '1'] : [])];
  return startHttp(
    (port) => [dibs, 'serve', '--listen', `127.0.0.1:${port}`, ...options],
    singleCore,
  );
}

/**
 * @param {string} name of a file in peers/
 * @param {{singleCore: boolean, database?: string}} options
 */
export function startPeer(name, { singleCore, database = '' }) {
  const node = [
    process.execPath,
    '--max-semi-space-size=64',
    resolveBenchPath(`peers/${name}.mjs`),
  ];
  return startHttp((port) => [...node, `${port}`, database], singleCore);
}

/**
 * Starts an empty Redis with persistence disabled.
 * @param {{singleCore: boolean}} options
 * @returns {Promise<Server>}
 */
export async function startRedis({ singleCore }) {
  const port = await findFreePort();
  const options = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', ''];
  const command = [...(singleCore ? serverAffinity : []), 'redis-server', ...options];
  const child = await startAndWait(command, {}, () =>
    runCommand(['redis-cli', '-p', `${port}`, 'ping']),
  );
  return { child, port, url: `redis://127.0.0.1:${port}` };
}

/**
 * Adds `count` lowercase names to the set "names".
 * @param {Server} redis
 * @param {number} count
 */
export async function loadRedisSet(redis, count) {
  const commands = `{ printf "%s %s", NR % 1000 == 1 ? "\\r\\nSADD names" : "", tolower($0) }
    END { print "\\r" }`;
  const script = 'awk "$1" "$2" | redis-cli -p "$3" --pipe';
  await runShell(script, commands, await getNamesFile(count), `${redis.port}`);
}

/** Starts a new PostgreSQL with default durability on a Unix socket, and returns its URL. */
export async function startPostgres() {
  const binDirectory = (
    await runShell('ls -d /usr/lib/postgresql/*/bin | sort -V | tail -1')
  ).trim();
  // /var/tmp is on disk, and is accessible to the unprivileged user that PostgreSQL requires.
  const directory = mkdtempSync('/var/tmp/dibs-bench-');
  process.on('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 10 }));
  const nobody = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (nobody) {
    chownSync(directory, nobody.uid, nobody.gid);
  }
  const options = { cwd: directory, ...nobody };
  const cluster = ['-D', join(directory, 'data')];
  const initOptions = ['-U', 'bench', '-A', 'trust', '-E', 'UTF8', '--no-sync'];
  await runCommand([join(binDirectory, 'initdb'), ...cluster, ...initOptions], options);

  const tuning = ['--listen_addresses=', '--shared_buffers=2GB', '--max_wal_size=8GB'];
  const url = `postgres://bench@/postgres?host=${directory}`;
  const command = [join(binDirectory, 'postgres'), ...cluster, '-k', directory, ...tuning];
  await startAndWait(command, options, () => runPsql(url, 'SELECT 1'));
  return url;
}

/**
 * @param {string} url
 * @param {string[]} statements
 */
export const runPsql = (url, ...statements) =>
  runCommand([
    'psql',
    '-XqAt',
    '-v',
    'ON_ERROR_STOP=1',
    url,
    ...statements.flatMap((sql) => ['-c', sql]),
  ]);
