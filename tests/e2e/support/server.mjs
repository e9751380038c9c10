// Starts `dibs serve` on a free port, and talks to it.
import assert from 'node:assert/strict';
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

import { waitForExit, createTempFile, createStoreLocation, spawnDibs, runExpectingSuccess } from './dibs.mjs';

export const token = 'token-for-the-tests';

/** A new store that holds these names, without owners. */
export async function createStoreWithNames(t, names = []) {
  const db = await createStoreLocation(t);
  const made = names.length ? ['import', createTempFile(names.join('\n'))] : ['init'];
  await runExpectingSuccess([...made, '--db', db]);
  return db;
}

/**
 * Serves `db`, or a new store that holds `names`, until the test ends. The rate limit is off
 * unless `args` sets it or `limited` is true. `command` may be 'demo', which takes no store.
 */
export async function startServer(t, options = {}) {
  const { command = 'serve', names, args = [], env, limited } = options;
  const db = command === 'serve' ? (options.db ?? (await createStoreWithNames(t, names))) : undefined;
  const all = [command, ...(db ? ['--db', db] : []), ...args];
  if (!args.includes('--listen')) all.push('--listen', '127.0.0.1:0');
  if (!limited && !args.includes('--rate-limit')) all.push('--rate-limit', '0');
  return { db, ...(await waitForServer(t, spawnDibs(all, { env: { DIBS_TOKEN: token, ...env } }))) };
}

/** Waits for a started server to listen. If it is still running as the test ends, it must stop cleanly. */
export async function waitForServer(t, child) {
  const ended = waitForExit(child);
  const agent = new Agent({ keepAlive: true });
  let stopped = false;
  const stop = (signal = 'SIGTERM') => {
    stopped = true;
    child.kill(signal);
    return ended.finally(() => agent.destroy());
  };
  const sockets = []; // a test's own, closed first so that the stop need not wait for them
  t.after(async () => {
    sockets.forEach((socket) => socket.destroy());
    if (stopped || child.killed) return;
    const { status, stderr } = await stop();
    assert.equal(status, 0, stderr);
  });
  const url = await new Promise((done, fail) => {
    let output = '';
    child.stdout.on('data', (chunk) => {
      const match = /listening on (http:\S+)\n/.exec((output += chunk));
      if (match) done(match[1]);
    });
    ended.then(({ stderr }) => fail(new Error(`the server did not start: ${stderr}`)), fail);
  });
  return { url, port: Number(new URL(url).port), child, ended, stop, sockets, ...client(url, agent) };
}

function client(url, agent) {
  /** Gives {status, headers, text, json}. Sends the right token, unless `token` is another or null. */
  function send(method, path, { json, body, headers, token: bearer = token } = {}) {
    const content = json === undefined ? body : JSON.stringify(json);
    const all = {
      ...(bearer && { authorization: `Bearer ${bearer}` }),
      ...(json !== undefined && { 'content-type': 'application/json' }),
      ...(content !== undefined && { 'content-length': Buffer.byteLength(content) }),
      ...headers,
    };
    return new Promise((done, fail) => {
      request(url, { method, path, headers: all, agent }, (reply) => read(reply).then(done, fail))
        .on('error', fail)
        .end(content);
    });
  }

  const check = (name) => send('GET', `/v1/check?name=${encodeURIComponent(name)}`);
  return {
    send,
    check,
    verdict: async (name) => (await check(name)).json.verdict,
    claim: (owner, name, more) => send('PUT', ownerPath(owner), { json: { name, ...more } }),
    hold: (owner, name, more) => send('PUT', `${ownerPath(owner)}/hold`, { json: { name, ...more } }),

    /** The verdicts of many names, in order. */
    async verdicts(names) {
      const headers = { 'content-type': 'text/plain' };
      const reply = await send('POST', '/v1/check', { body: names.join('\n'), headers });
      assert.equal(reply.status, 200, reply.text);
      return reply.text.split('\n').slice(0, -1);
    },

    /** Every sample of /metrics, by its name and labels. */
    async metrics() {
      const lines = (await send('GET', '/metrics')).text.split('\n');
      const samples = lines.filter((line) => /^\w/.test(line)).map((line) => line.split(' '));
      return Object.fromEntries(samples.map(([name, value]) => [name, Number(value)]));
    },
  };
}

async function read(reply) {
  const chunks = [];
  for await (const chunk of reply) chunks.push(chunk);
  const text = Buffer.concat(chunks).toString();
  const json = text && /json/.test(reply.headers['content-type']) ? JSON.parse(text) : undefined;
  return { status: reply.statusCode, headers: reply.headers, text, json };
}

export function ownerPath(owner) {
  return `/v1/owners/${encodeURIComponent(owner)}`;
}

/** Polls until `condition` returns a truthy value, with a timeout of 60 s. */
export async function waitUntil(condition) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const result = await condition();
    if (result) return result;
  }
  assert.fail(`timed out waiting for: ${condition}`);
}

/** Asserts that a reply is a problem with this status, whose detail matches `cause`. */
export function assertProblem(reply, status, cause = /./) {
  assert.equal(reply.status, status, reply.text);
  assert.equal(reply.headers['content-type'], 'application/problem+json');
  assert.equal(reply.json.status, status);
  assert.match(reply.json.detail, cause);
}
