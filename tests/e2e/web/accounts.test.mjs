// The sign-up site's routes, without a browser.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';

import { parseJsonLines, createStoreLocation, runExpectingSuccess } from '../support/dibs.mjs';
import { startServer } from '../support/server.mjs';
import { getWithoutToken, PASSWORD, signIn, signUp, startSite } from './site.mjs';

test('signing up and in', async (t) => {
  const site = await startSite(t, [], await createStoreLocation(t));
  const account = { name: 'Quiet.Heron', full_name: 'Zoë 李 "Q" O\'Neil' };

  await t.test('an account keeps its spelling, and sign-in ignores capitals', async () => {
    const made = await signUp(site, { ...account, name: ' @Quiet.Heron' });
    assert.deepEqual([made.status, made.json], [201, account]);
    const admitted = await signIn(site, 'qUIET.hERON');
    assert.deepEqual([admitted.status, admitted.json], [200, account]);
  });

  await t.test('every failed sign-in gets the same reply', async () => {
    const wrong = await signIn(site, account.name, `${PASSWORD} `);
    assert.equal(wrong.status, 401);
    await runExpectingSuccess(['claim', 'no.account', '--owner', '7', '--db', site.db]);
    for (const name of ['nobody', 'quietheron', 'batman', 'no.account', '', '!', 'x'.repeat(2000)]) {
      const { status, json } = await signIn(site, name);
      assert.deepEqual([status, json], [401, wrong.json], name);
    }
  });

  await t.test('a refused name carries its verdict', async () => {
    const cases = [
      ['BATMAN', 409, 'taken'],
      ['bat_man', 409, 'similar'],
      ['admin', 409, 'reserved'],
      ['123456', 422, 'invalid', 'no_letter'],
    ];
    for (const [name, status, verdict, reason] of cases) {
      const { json, ...reply } = await signUp(site, { name });
      assert.deepEqual([reply.status, json.verdict, json.reason], [status, verdict, reason]);
    }
  });

  await t.test('a bad form names its fault, and takes no name', async () => {
    const cases = [
      [{ password: '🔑'.repeat(7) }, 422, /at least 8/],
      [{ password: 'x'.repeat(1025) }, 422, /at most 1,024/],
      [{ full_name: ' \u00a0' }, 422, /full name/],
      [{ full_name: 'two\nlines' }, 422, /control/],
      [{ full_name: 'x'.repeat(101) }, 422, /at most 100/],
      [{ full_name: undefined }, 400, /full_name/],
      [{ password: 12345678 }, 400, /password/],
    ];
    for (const [fault, status, cause] of cases) {
      const reply = await signUp(site, { name: 'unspent', ...fault });
      assert.equal(reply.status, status);
      assert.match(reply.json.detail, cause);
    }
    const longest = { name: 'unspent', full_name: '𠮷'.repeat(100) };
    const password = '🔑'.repeat(1024);
    assert.equal((await signUp(site, { ...longest, password })).status, 201);
    assert.deepEqual((await signIn(site, 'unspent', password)).json, longest);
  });

  await t.test('an account follows its owner through a rename, until it is erased', async () => {
    const run = (...args) => runExpectingSuccess([...args, '--db', site.db]);
    await signUp(site, { name: 'caterpillar' });
    const [{ owner }] = parseJsonLines(await run('lookup', 'caterpillar', '--json'));
    assert.match(owner, /^[0-9a-f]{32}$/);
    await run('claim', 'butterfly', '--owner', owner);
    assert.equal((await signIn(site, 'caterpillar')).status, 401);
    assert.equal((await signIn(site, 'butterfly')).status, 200);
    await run('release', '--owner', owner, '--erase');
    await run('claim', 'successor', '--owner', owner);
    assert.equal((await signIn(site, 'successor')).status, 401);
  });
});

test('a store is made private, and holds only argon2id hashes', async (t) => {
  const site = await startSite(t);
  const directory = dirname(site.db);
  const files = () => readdirSync(directory).map((file) => join(directory, file));
  files().forEach((file) => chmodSync(file, 0o644));
  assert.equal((await signUp(site, { name: 'discreet' })).status, 201);
  for (const file of files()) {
    assert.equal(statSync(file).mode & 0o077, 0, file);
    assert.ok(!readFileSync(file).includes(PASSWORD), file);
  }
  const dump = execFileSync('sqlite3', [site.db, 'SELECT password_hash FROM accounts']);
  assert.match(dump.toString(), /^\$argon2id\$v=19\$m=19456,t=2,p=1\$/);
});

test('sign-in is rate limited, apart from checks', async (t) => {
  const site = await startSite(t, ['--rate-limit', '1']);
  const replies = await Promise.all(Array.from({ length: 40 }, () => signIn(site, 'batman')));
  assert.deepEqual(new Set(replies.map(({ status }) => status)), new Set([401, 429]));
  assert.equal((await getWithoutToken(site, '/v1/check?name=batman')).status, 200);
});

test('the page names its domain, and loads only its own files', async (t) => {
  const site = await startSite(t, ['--domain', 'post.example']);
  const { headers, text } = await getWithoutToken(site, '/');
  assert.match(headers['content-security-policy'], /^default-src 'none'; script-src 'self';/);
  assert.doesNotMatch(headers['content-security-policy'], /unsafe|\*/);
  assert.match(text, /suffix="@post\.example"/);
  assert.doesNotMatch(text, /\{\{|demo|https?:/);
  for (const path of ['/demo.js', '/demo/explain?name=batman', '/demo/false-positive']) {
    assert.equal((await getWithoutToken(site, path)).status, 404, path);
  }
});

test('without --signup there is only the field', async (t) => {
  const server = await startServer(t);
  assert.match((await getWithoutToken(server, '/dibs.js')).headers['content-type'], /^text\/javascript/);
  assert.equal((await getWithoutToken(server, '/')).status, 404);
  assert.equal((await signUp(server, { name: 'nowhere' })).status, 404);
  assert.equal((await signIn(server, 'nowhere')).status, 404);
});
