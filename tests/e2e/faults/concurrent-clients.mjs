// Clients that claim names while a server is in trouble, and remember what they were told.
import assert from 'node:assert/strict';

import { runDibs, parseJsonLines, runExpectingSuccess } from '../support/dibs.mjs';

const failed = (reply) => !reply || reply.status >= 500;

export const isRunning = ({ child }) => child.signalCode === null && child.exitCode === null;

export class ConcurrentClients {
  /** Each is owned by the owner of the same id. */
  granted = [];
  #asked = 0;

  /** Claims one new name, and says whether that worked. An error or a lost connection is allowed. */
  async claimOne(server) {
    const name = `concurrent.client.${this.#asked++}`;
    const reply = await server.claim(name, name).catch(() => undefined);
    if (failed(reply)) return false;
    assert.equal(reply.status, 201, reply.text);
    this.granted.push(name);
    const check = await server.check(name.toUpperCase()).catch(() => undefined);
    if (!failed(check)) assert.equal(check.json.verdict, 'taken', `${name}: ${check.status} ${check.text}`);
    return true;
  }

  /** Claims from several connections at once, until `done` or the server's death. */
  async claimUntil(server, done) {
    const client = async () => {
      while (!done() && isRunning(server)) await this.claimOne(server);
    };
    await Promise.all([client(), client(), client(), client()]);
  }

  async assertServed(server) {
    if (!this.granted.length) return;
    assert.deepEqual([...new Set(await server.verdicts(this.granted))], ['taken']);
  }

  async assertStored(db, names = this.granted) {
    const records = parseJsonLines(await runExpectingSuccess(['export', '--db', db]));
    const owners = new Map(records.map(({ name, owner }) => [name, owner]));
    assert.deepEqual(names.filter((name) => owners.get(name) !== name), []);
    const verified = await runDibs(['verify', '--db', db]);
    assert.equal(verified.status, 0, verified.stderr);
  }
}
