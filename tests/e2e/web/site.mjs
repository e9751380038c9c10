// Starts the sign-up site, and sends it requests without the token, as a browser does.
import { join } from 'node:path';

import { createTempFile, createTempDirectory, runExpectingSuccess } from '../support/dibs.mjs';
import { waitUntil, startServer } from '../support/server.mjs';

export const PASSWORD = 'a few plain words';

/** Creates a store at `db` in which `batman` is taken, and serves it. */
export async function startSite(t, args = [], db = join(createTempDirectory(), 'dibs.db')) {
  await runExpectingSuccess(['import', createTempFile('batman'), '--db', db]);
  return startServer(t, { args: ['--signup', ...args], db });
}

/** Starts the demo, and waits until it has loaded its filter in the background. */
export async function startDemo(t, env = {}) {
  const demo = await startServer(t, { command: 'demo', args: ['--names', '50000'], env });
  await waitUntil(async () => (await getWithoutToken(demo, '/demo/explain?name=batman')).json.filter);
  return demo;
}

export function getWithoutToken(site, path) {
  return site.send('GET', path, { token: null });
}

export function signUp(site, form) {
  const json = { password: PASSWORD, full_name: 'Test Person', ...form };
  return site.send('POST', '/signup', { json, token: null });
}

export function signIn(site, name, password = PASSWORD) {
  return site.send('POST', '/signin', { json: { name, password }, token: null });
}
