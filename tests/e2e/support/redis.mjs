// Real Redis servers and clusters that last for one test, and a small client to look inside them.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { createTempDirectory } from './dibs.mjs';
import { waitUntil } from './server.mjs';

const serverProgram = process.env.DIBS_REDIS_SERVER ?? 'redis-server';

function encode(words) {
  const pieces = words.flatMap((word) => {
    const bytes = Buffer.isBuffer(word) ? word : Buffer.from(String(word));
    return [`$${bytes.length}\r\n`, bytes, '\r\n'];
  });
  return Buffer.concat([`*${words.length}\r\n`, ...pieces].map((piece) => Buffer.from(piece)));
}

/** Returns the reply at `start` and where the next begins, or null if it has not all arrived. */
function decode(bytes, start) {
  const lineEnd = bytes.indexOf('\r\n', start);
  if (lineEnd < 0) return null;
  const type = String.fromCharCode(bytes[start]);
  const line = bytes.toString('utf8', start + 1, lineEnd);
  const size = Number(line);
  let end = lineEnd + 2;
  if (type === '+') return [line, end];
  if (type === '-') return [new Error(line), end];
  if (type === ':') return [size, end];
  if (size < 0) return [null, end];
  if (type === '$') {
    return bytes.length < end + size + 2 ? null : [bytes.toString('utf8', end, end + size), end + size + 2];
  }
  const items = [];
  while (items.length < size) {
    const item = decode(bytes, end);
    if (!item) return null;
    items.push(item[0]);
    end = item[1];
  }
  return [items, end];
}

class Server {
  constructor(options) {
    this.options = options;
    this.directory = createTempDirectory();
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`;
  }

  /** Starts it on its port, with whatever it last saved. Returns false if the port is in use. */
  start() {
    const listenOptions = ['--bind', '127.0.0.1', '--port', this.port, '--dir', this.directory];
    const command = [serverProgram, ...listenOptions, '--save', '', ...this.options].map(String);
    // So that it ends even if this process is killed.
    this.child = spawn('setpriv', ['--pdeathsig', 'KILL', ...command]);
    let log = '';
    return new Promise((started, fail) => {
      this.child.on('error', fail);
      this.child.on('close', () => (/in use/.test(log) ? started(false) : fail(new Error(log))));
      this.child.stderr.on('data', (chunk) => (log += chunk));
      this.child.stdout.on('data', (chunk) => {
        log += chunk;
        if (/Ready to accept connections/.test(log)) started(true);
      });
    });
  }

  /** Ends it as a crash would. */
  async kill() {
    if (this.child.kill('SIGKILL')) await once(this.child, 'close');
  }

  suspend() {
    this.child.kill('SIGSTOP');
  }

  resume() {
    this.child.kill('SIGCONT');
  }

  /** Runs commands, each a list of words, on one new connection, and returns their replies. */
  async pipeline(commands) {
    const socket = connect(this.port, '127.0.0.1');
    socket.write(Buffer.concat(commands.map(encode)));
    const replies = [];
    let unread = Buffer.alloc(0);
    for await (const chunk of socket) {
      unread = Buffer.concat([unread, chunk]);
      for (let next; (next = decode(unread, 0)); unread = unread.subarray(next[1])) {
        if (next[0] instanceof Error) throw next[0];
        replies.push(next[0]);
      }
      if (replies.length === commands.length) return replies;
    }
    throw new Error('Redis closed the connection');
  }

  async run(...words) {
    return (await this.pipeline([words]))[0];
  }

  async keys() {
    return (await this.run('KEYS', '*')).sort();
  }
}

/** Starts a server with these extra arguments, until the test ends. */
export async function startRedis(t, ...options) {
  const server = new Server(options);
  t.after(() => server.kill());
  // Below the ports that the system hands out, with a cluster's second port 10,000 higher.
  do server.port = randomInt(11_000, 21_000);
  while (!(await server.start()));
  return server;
}

/** Starts three nodes that share the slots. Each has its `id`. */
export async function startCluster(t) {
  const nodes = await Promise.all([0, 1, 2].map(() => startRedis(t, '--cluster-enabled', 'yes')));
  const slots = Array.from({ length: 16384 }, (_, slot) => slot);
  for (const [index, node] of nodes.entries()) {
    node.id = await node.run('CLUSTER', 'MYID');
    await node.run('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    await node.run('CLUSTER', 'ADDSLOTS', ...slots.splice(0, 5462));
  }
  for (const [index, node] of nodes.entries()) {
    await node.run('CLUSTER', 'MEET', '127.0.0.1', nodes[(index + 1) % 3].port);
  }
  for (const node of nodes) {
    const formed = async () => /cluster_state:ok/.test(await node.run('CLUSTER', 'INFO'));
    await waitUntil(formed);
  }
  return nodes;
}
