// Starts PostgreSQL and PgBouncer on loopback, in temporary directories, and runs SQL through psql.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  appendFileSync,
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Returns the path of a PostgreSQL program. Debian does not put most of them on the PATH. */
export function getPostgresProgram(name) {
  if (process.env.DIBS_POSTGRES_BIN) return join(process.env.DIBS_POSTGRES_BIN, name);
  const versionsDirectory = '/usr/lib/postgresql';
  const newestVersion = Math.max(...readdirSync(versionsDirectory).map(Number));
  return join(versionsDirectory, String(newestVersion), 'bin', name);
}

/** Returns the uid and gid for the server, which refuses to run as root. */
function getServerUser() {
  const getId = (option) => Number(execFileSync('id', [option, 'nobody']));
  return process.getuid() === 0 ? { uid: getId('-u'), gid: getId('-g') } : {};
}

async function findFreePort() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  return port;
}

const psqlOptions = ['-X', '-q', '-A', '-t', '-v', 'ON_ERROR_STOP=1'];

/** Runs a script, and returns its output rows with `|` as the column delimiter. */
export function runSql(url, script) {
  return new Promise((resolve, reject) => {
    const options = { maxBuffer: Infinity, env: { ...process.env, PGCLIENTENCODING: 'UTF8' } };
    execFile(getPostgresProgram('psql'), [...psqlOptions, url], options, (error, stdout, stderr) =>
      error ? reject(new Error(stderr)) : resolve(stdout.split('\n').slice(0, -1)),
    ).stdin.on('error', () => {}).end(script);
  });
}

/** Starts a psql session, and returns a function that runs SQL in it. Transactions can stay open. */
export function openSession(t, url) {
  const child = execFile(getPostgresProgram('psql'), [...psqlOptions, url]);
  t.after(() => child.kill());
  return async (script) => {
    child.stdin.write(`${script};\n\\echo done\n`);
    let output = '';
    while (!output.endsWith('done\n')) output += await once(child.stdout, 'data');
  };
}

/** Returns `url` with some components replaced, such as `{ port }`. */
export function changeUrl(url, parts) {
  return Object.assign(new URL(url), parts).href;
}

/** Creates an empty database on the server at `url`, and returns its URL. */
export async function createDatabase(url, options = '') {
  const name = `test_${randomBytes(6).toString('hex')}`;
  await runSql(url, `CREATE DATABASE ${name} ${options}`);
  return changeUrl(url, { pathname: name });
}

const cleanupStatements = [];

/** Creates a database on the server that CTest started. It is dropped when this process exits. */
export async function createSharedDatabase() {
  const [server] = readFileSync(process.env.DIBS_TEST_POSTGRES, 'utf8').split('\n');
  const url = await createDatabase(server);
  if (cleanupStatements.push(`DROP DATABASE ${new URL(url).pathname.slice(1)} WITH (FORCE);`) === 1) {
    process.on('exit', () => {
      execFileSync(getPostgresProgram('psql'), ['-Xq', server], { input: cleanupStatements.join('\n') });
    });
  }
  return url;
}

export class Postgres {
  constructor({ directory, url }) {
    this.directory = directory;
    this.url = url;
    this.directUrl = url;
  }

  /** Creates and starts a server. It is destroyed when process `ownerPid` exits, even by a signal. */
  static async create(ownerPid) {
    const directory = mkdtempSync(join(tmpdir(), 'dibs-postgres-'));
    const { uid = -1, gid = -1 } = getServerUser();
    chownSync(directory, uid, gid);
    const password = randomBytes(12).toString('hex');
    writeFileSync(join(directory, 'password'), password);
    const port = await findFreePort();
    const url = `postgres://tester:${password}@127.0.0.1:${port}/postgres`;
    const server = new Postgres({ directory, url });
    server.destroyOnExitOf(ownerPid);
    const authOptions = ['--username=tester', '--pwfile=password', '--auth=md5'];
    server.run('initdb', [...authOptions, '--no-sync', '--encoding=UTF8', '--locale=C', 'data']);
    appendFileSync(
      join(directory, 'data/postgresql.conf'),
      `port = ${port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n` +
        'fsync = off\nmax_connections = 300\n',
    );
    server.start();
    if (process.env.DIBS_TEST_PGBOUNCER) server.url = await server.startPgBouncer();
    return server;
  }

  /** Starts PgBouncer in transaction mode in front of this server, and returns its URL. */
  async startPgBouncer(poolSize = 20) {
    const { port: serverPort, username, password } = new URL(this.directUrl);
    const port = await findFreePort();
    const path = join(this.directory, `pgbouncer-${port}`);
    writeFileSync(`${path}.users`, `"${username}" "${password}"\n`);
    writeFileSync(
      `${path}.ini`,
      `[databases]\n* = host=127.0.0.1 port=${serverPort} auth_user=${username}\n[pgbouncer]\n` +
        `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\npool_mode = transaction\n` +
        `default_pool_size = ${poolSize}\nmax_client_conn = 500\nserver_login_retry = 0.1\n` +
        `server_idle_timeout = 5\nauth_type = md5\nauth_file = ${path}.users\npidfile = ${path}.pid\nlogfile = ${path}.log\n`,
    );
    execFileSync('/usr/sbin/pgbouncer', ['--daemon', `${path}.ini`], { stdio: 'ignore', ...getServerUser() });
    const url = changeUrl(this.directUrl, { port });
    for (let attempt = 0; ; attempt++) {
      const rows = await runSql(url, 'SELECT 1').catch((error) => assert.ok(attempt < 500, error));
      if (rows) return url;
      await sleep(20);
    }
  }

  /** Creates a server that is destroyed when this process exits. */
  static async createTemporary() {
    const server = await Postgres.create(process.pid);
    process.on('exit', () => server.destroy());
    return server;
  }

  run(name, args) {
    execFileSync(getPostgresProgram(name), args, { cwd: this.directory, stdio: 'pipe', ...getServerUser() });
  }

  /** The watcher runs in its own session, since CTest kills the whole process tree on a timeout. */
  destroyOnExitOf(pid) {
    const script = 'tail --pid="$1" -s 0.2 -f /dev/null; kill $(cat "$3"/pgbouncer-*.pid); "$2" stop -D "$3/data" -m immediate; rm -rf "$3"';
    const watcher = ['sh', '-c', script, 'sh', String(pid), getPostgresProgram('pg_ctl'), this.directory];
    const options = { cwd: '/', stdio: 'ignore', ...getServerUser() };
    execFileSync('setsid', ['--fork', ...watcher], options);
  }

  start() {
    this.run('pg_ctl', ['start', '--pgdata=data', '--log=log']);
  }

  /** Stops the server without a checkpoint, as a crash would. */
  crash() {
    this.run('pg_ctl', ['stop', '--pgdata=data', '--mode=immediate']);
  }

  restartAsStandby() {
    writeFileSync(join(this.directory, 'data/standby.signal'), '');
    this.run('pg_ctl', ['restart', '--pgdata=data', '--log=log']);
  }

  destroy() {
    for (const name of existsSync(this.directory) ? readdirSync(this.directory) : []) {
      if (name.endsWith('.pid')) process.kill(Number(readFileSync(join(this.directory, name), 'utf8')));
    }
    try {
      this.crash();
    } catch {
      // The server has already stopped.
    }
    rmSync(this.directory, { recursive: true, force: true });
  }
}
