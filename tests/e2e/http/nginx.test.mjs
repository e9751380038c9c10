// The rate limit behind nginx, with the manual's configuration and with a bare proxy_pass.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:http';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { createTempFile, findFreePort, root } from '../support/dibs.mjs';
import { startServer, waitUntil } from '../support/server.mjs';

const BURST = 6;

/** Returns a function that requests `path` through nginx from a loopback address, and returns the status. */
async function startNginx(t, server, locations) {
  const port = await findFreePort();
  const temporaryPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path .;`);
  const config = createTempFile(`daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporaryPaths.join(' ')}
      server { listen 127.0.0.1:${port}; ${locations.replaceAll('127.0.0.1:8080', `127.0.0.1:${server.port}`)} } }`);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn('nginx', ['-p', dirname(config), '-c', config, '-e', 'stderr'], { env, stdio: 'inherit' });
  await once(nginx, 'spawn');
  t.after(() => nginx.kill());
  const getStatus = (path, localAddress, headers) =>
    new Promise((resolve) => {
      const options = { host: '127.0.0.1', port, path, localAddress, headers, agent: false };
      get(options, (reply) => resolve(reply.resume().statusCode)).on('error', () => resolve(0));
    });
  await waitUntil(() => getStatus('/dibs.js'));
  return getStatus;
}

/** Sends 100 checks, each with another forged address, and asserts that they shared one quota. */
async function assertOneQuota(getStatus, localAddress) {
  const start = performance.now();
  let allowedCount = 0;
  for (let i = 0; i < 100; i++) {
    const status = await getStatus('/v1/check?name=robin', localAddress, { 'x-forwarded-for': `198.51.100.${i}` });
    assert.ok(status === 200 || status === 429, `status ${status}`);
    allowedCount += status === 200;
  }
  const refilledCount = (performance.now() - start) / 1000;
  assert.ok(allowedCount >= BURST && allowedCount <= BURST + refilledCount, `${allowedCount} were allowed`);
}

test("with the manual's configuration, each client has one quota and only public routes are exposed", async (t) => {
  const [, locations] = /```nginx\n([^]*?)```/.exec(readFileSync(join(root, 'docs/http.md'), 'utf8'));
  const server = await startServer(t, { args: ['--rate-limit', '1', '--trusted-proxy', '127.0.0.1'] });
  const getStatus = await startNginx(t, server, locations);
  await assertOneQuota(getStatus, '127.0.0.2');
  await assertOneQuota(getStatus, '127.0.0.3');
  assert.deepEqual([await getStatus('/dibs.js'), await getStatus('/v1/owners/1')], [200, 404]);
  assert.equal((await server.stop()).stderr, '');
});

test('by default a forged X-Forwarded-For does not lift the limit, and the log names --trusted-proxy', async (t) => {
  const server = await startServer(t, { args: ['--rate-limit', '1'] });
  await assertOneQuota(await startNginx(t, server, 'location / { proxy_pass http://127.0.0.1:8080; }'), '127.0.0.2');
  assert.match((await server.stop()).stderr, /^[^\n]*--trusted-proxy 127\.0\.0\.1\n$/);
});
