// Tokens, the rate limit, proxies and CORS.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, createTempFile, runDibs } from '../support/dibs.mjs';
import { assertProblem, waitUntil, startServer, token } from '../support/server.mjs';

const check = '/v1/check?name=robin';
const getStatus = async (server, path, options) => (await server.send('GET', path, options)).status;

/** Checks without the token until one is refused. Asserts a burst of 6 seconds at `rate`, plus what refilled meanwhile. */
async function assertBurst(server, rate, getHeaders = () => ({})) {
  const start = performance.now();
  for (let allowedCount = 0; ; allowedCount++) {
    const reply = await server.send('GET', check, { token: null, headers: getHeaders(allowedCount) });
    assert.ok(allowedCount <= rate * (6 + (performance.now() - start) / 1000), `${allowedCount} were allowed`);
    if (reply.status !== 200) {
      assertProblem(reply, 429);
      assert.equal(reply.headers['retry-after'], '1');
      assert.ok(allowedCount >= 6 * rate, `only ${allowedCount} were allowed`);
      return;
    }
  }
}

const forwardFor = (hops) => ({ 'x-forwarded-for': hops });

test('only the whole token is accepted', async (t) => {
  const server = await startServer(t);
  for (const wrong of [token.slice(0, -1), `${token}x`, token.toUpperCase(), ' ']) {
    assertProblem(await server.send('GET', '/metrics', { token: wrong }), 401, /wrong/);
  }
  const sent = (authorization) => getStatus(server, '/metrics', { headers: { authorization } });
  assert.deepEqual([await sent(`bearer  ${token}`), await sent(token), await sent(`Basic ${token}`)], [200, 401, 401]);
});

test('with no token set, nothing opens the routes that need one', async (t) => {
  const server = await startServer(t, { env: { DIBS_TOKEN: '' } });
  for (const authorization of ['Bearer ', 'Bearer x']) {
    assertProblem(await server.send('GET', '/metrics', { headers: { authorization } }), 401, /DIBS_TOKEN/);
  }
  assert.equal(await getStatus(server, check, { token: null }), 200);
  assert.match((await server.stop()).stderr, /no token is set/);
});

test('a token of under 16 characters is rejected, without being printed', async (t) => {
  const { db } = await startServer(t, { env: { DIBS_TOKEN: '16-characters-ok' } });
  const args = ['serve', '--db', db, '--listen', '127.0.0.1:0'];
  const result = await runDibs(args, { env: { DIBS_TOKEN: 'fifteen-letters' }, timeout: 20_000 });
  assertError(result, /DIBS_TOKEN: a token needs at least 16 characters/);
  assert.doesNotMatch(result.stderr, /fifteen/);
});

test('a token file lists several, as people save it', async (t) => {
  const file = createTempFile('\uFEFFthe-previous-token \r\n\r\n# rotated in May\r\nthe-replacement-token');
  const server = await startServer(t, { args: ['--token-file', file] });
  for (const right of ['the-previous-token', 'the-replacement-token', token]) {
    assert.equal(await getStatus(server, '/metrics', { token: right }), 200);
  }
  assert.equal(await getStatus(server, '/metrics', { token: '# rotated in May' }), 401);
});

test('a private server checks only with the token', async (t) => {
  const server = await startServer(t, { args: ['--private'] });
  assertProblem(await server.send('GET', check, { token: null }), 401);
  assert.equal(await getStatus(server, check), 200);
  assert.equal(await getStatus(server, '/healthz', { token: null }), 200);
});

test('by default a client gets a burst of 60; the token and the health routes are exempt', async (t) => {
  const server = await startServer(t, { limited: true });
  await assertBurst(server, 10);
  for (let i = 0; i < 70; i++) {
    assert.equal(await getStatus(server, check), 200);
    assert.equal(await getStatus(server, '/healthz', { token: null }), 200);
  }
  await waitUntil(async () => (await getStatus(server, check, { token: null })) === 200);
});

test('behind a trusted proxy, the rightmost untrusted hop is the client', async (t) => {
  const args = ['--rate-limit', '1', '--trusted-proxy', '127.0.0.1', '--trusted-proxy', '10.0.0.0/8'];
  const server = await startServer(t, { args });
  await assertBurst(server, 1, (i) => forwardFor(`198.51.100.${i % 250}, 203.0.113.1, 10.0.0.${i % 250}`));
  await assertBurst(server, 1, (i) => forwardFor([`198.51.100.${i % 250}`, '203.0.113.2', '10.0.0.1']));
  await assertBurst(server, 1, (i) => forwardFor(`2001:db8:0:1::${i}`));
  await assertBurst(server, 1, (i) => forwardFor(`2001:db8:0:2::${i}`));
  await assertBurst(server, 1, (i) => forwardFor(`nonsense${i}`));
});

test('from anyone else, X-Forwarded-For does not lift the limit', async (t) => {
  const server = await startServer(t, { args: ['--rate-limit', '1', '--trusted-proxy', '10.0.0.0/8'] });
  await assertBurst(server, 1, (i) => forwardFor(`198.51.${i >> 8}.${i & 255}`));
});

test('sign-in has its own quota', async (t) => {
  const server = await startServer(t, { args: ['--rate-limit', '1', '--signup'] });
  await assertBurst(server, 1);
  const signIn = () => server.send('POST', '/signin', { token: null, json: {} });
  assertProblem(await signIn(), 400);
  await waitUntil(async () => (await signIn()).status === 429);
});

test('named origins may read the public routes, and no others', async (t) => {
  const origin = 'https://example.com';
  const args = ['--cors-origin', origin, '--cors-origin', 'http://localhost:3000'];
  const server = await startServer(t, { args });
  const getHeaders = async (method, path, page) =>
    (await server.send(method, path, { headers: { origin: page } })).headers;
  const allowed = async (...asked) => (await getHeaders(...asked))['access-control-allow-origin'];
  assert.equal(await allowed('GET', check, origin), origin);
  assert.equal(await allowed('GET', '/v1/check', origin), origin, 'a problem can be read too');
  assert.equal(await allowed('GET', check, 'https://example.com.example.net'), undefined);
  assert.equal(await allowed('GET', '/metrics', origin), undefined);
  assert.equal(await allowed('OPTIONS', '/v1/owners/1', origin), undefined);
  assert.equal((await getHeaders('GET', check, 'null')).vary, 'Origin');
  assert.equal((await getHeaders('OPTIONS', check, origin))['access-control-allow-methods'], 'GET, HEAD, OPTIONS');
});

test('no origin is allowed by default, and * allows any', async (t) => {
  for (const [args, expected] of [
    [[], undefined],
    [['--cors-origin', '*'], '*'],
  ]) {
    const server = await startServer(t, { args });
    const { headers } = await server.send('GET', check, { headers: { origin: 'https://example.com' } });
    assert.equal(headers['access-control-allow-origin'], expected);
  }
});
