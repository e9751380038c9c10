// GET and POST /v1/check.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { runDibs, createTempFile, runExpectingSuccess } from '../support/dibs.mjs';
import { assertProblem, waitUntil, startServer } from '../support/server.mjs';

const names = ['batman', 'lotus'];
const plain = { 'content-type': 'text/plain; charset=utf-8' };

test('a check returns each verdict with a message, and is not cacheable', async (t) => {
  const server = await startServer(t, { names });
  for (const [input, name, verdict, reason] of [
    [' @Robin ', 'Robin', 'available'],
    ['Batman', 'Batman', 'taken'],
    ['bat.man', 'bat.man', 'similar'],
    ['Iotus', 'Iotus', 'similar'],
    ['adm1n', 'adm1n', 'reserved'],
    ['123456', '123456', 'invalid', 'no_letter'],
    ['', '', 'invalid', 'empty'],
    ['"<b>\\\n\x1b\u0085é', '"<b>\\\n\x1b\u0085é', 'invalid', 'bad_character'],
  ]) {
    const reply = await server.check(input);
    const { message, ...rest } = reply.json;
    const available = verdict === 'available';
    assert.deepEqual(rest, { input, name, available, verdict, ...(reason && { reason }) });
    assert.match(message, /\w+ \w+/);
    assert.equal(reply.headers['cache-control'], 'no-store');
  }
});

test('a query is decoded without truncation', async (t) => {
  const server = await startServer(t);
  const ask = async (query) => (await server.send('GET', `/v1/check?${query}`)).json;
  const withNul = await ask('name=robin%00x');
  assert.deepEqual([withNul.input, withNul.verdict], ['robin\0x', 'invalid']);
  const notUtf8 = await ask('name=rob%FFin');
  assert.deepEqual([notUtf8.input, notUtf8.reason], ['rob\uFFFDin', 'bad_encoding']);
  assert.equal((await ask('names=a&&name=+r%6Fbin&surname=b')).input, ' robin');
  assert.equal((await ask(`name=${'a'.repeat(5000)}`)).reason, 'too_long');
});

test('a bad query is refused by name', async (t) => {
  const server = await startServer(t);
  for (const [query, cause] of [
    ['', /'name' is missing/],
    ['?name=a&name=b', /'name' is given twice/],
    ...['21', '-1', '', '2x', '9'.repeat(30)].map((n) => [`?name=a&suggest=${n}`, /'suggest'.*0 to 20/]),
    ['?name=robin&owner=', /owner/],
  ]) {
    assertProblem(await server.send('GET', `/v1/check${query}`), 400, cause);
  }
});

test('suggestions come with a refused name, and can be claimed', async (t) => {
  const server = await startServer(t, { names });
  const { suggestions } = (await server.send('GET', '/v1/check?name=batman&suggest=5')).json;
  assert.equal(suggestions.length, 5);
  for (const name of suggestions) assert.equal((await server.claim(name, name)).status, 201);
  assert.equal((await server.send('GET', '/v1/check?name=robin&suggest=5')).json.suggestions, undefined);
});

test("an owner's own name does not block that owner, and no check shows who it is", async (t) => {
  const server = await startServer(t);
  await server.claim('user-77', 'batman');
  const path = '/v1/check?name=bat.man&owner=user-77';
  assert.equal((await server.send('GET', path)).json.verdict, 'available');
  assertProblem(await server.send('GET', path, { token: null }), 401, /owner/);
  const batch = await server.send('POST', '/v1/check?owner=user-77', { json: { names: ['bat.man'] } });
  assert.equal(batch.json.results[0].verdict, 'available');
  const open = await server.send('GET', '/v1/check?name=batman&suggest=3', { token: null });
  assert.doesNotMatch(open.text, /user-77|owner/);
});

test('a JSON batch gives what single checks give, however it is spelt', async (t) => {
  const server = await startServer(t, { names });
  const asked = ['robin', '@Batman', 'a', '', '123', 'bat_man', 'admin', 'x y', 'robin'];
  const results = await Promise.all(asked.map(async (name) => (await server.check(name)).json));
  const compact = JSON.stringify({ names: asked });
  for (const body of [
    compact,
    `\uFEFF${compact}\r\n`,
    JSON.stringify({ names: asked }, null, '\t'),
    compact.replace('robin', '\\u0072obin'),
  ]) {
    assert.deepEqual((await server.send('POST', '/v1/check', { body })).json, { results });
  }
  assert.deepEqual((await server.send('POST', '/v1/check', { json: { names: [] } })).json, { results: [] });
});

test('a text batch gives a verdict for each line, as people save lines', async (t) => {
  const server = await startServer(t, { names });
  for (const body of ['robin\n\nbatman', 'robin\n\nbatman\n', '\uFEFFrobin\r\n\r\nbatman\r\n']) {
    const reply = await server.send('POST', '/v1/check', { body, headers: plain });
    assert.equal(reply.text, 'available\ninvalid\ntaken\n');
  }
  assert.equal((await server.send('POST', '/v1/check', { body: '', headers: plain })).text, '');
  const body = Buffer.from('\uFEFFrobin\n', 'utf16le');
  assertProblem(await server.send('POST', '/v1/check', { body, headers: plain }), 400, /UTF-16/);
});

test('small and large batches agree with the command line', async (t) => {
  const owned = Array.from({ length: 3000 }, (_, i) => `user${i * 7}`);
  const server = await startServer(t, { names: owned });
  const asked = Array.from({ length: 30_000 }, (_, i) => `${['user', 'us.er', 'User', '-'][i % 4]}${i}`);
  const { lines } = await runDibs(['check', '--db', server.db, '--file', createTempFile(asked.join('\n'))]);
  for (const count of [1000, asked.length]) {
    const expected = lines.slice(0, count).map((line) => line.split('\t')[1]);
    assert.deepEqual(await server.verdicts(asked.slice(0, count)), expected);
    const { json } = await server.send('POST', '/v1/check', { json: { names: asked.slice(0, count) } });
    assert.deepEqual(
      json.results.map((result) => result.verdict),
      expected,
    );
  }
});

test('changed rules reach a running server', async (t) => {
  const server = await startServer(t, { names });
  assert.deepEqual(await server.verdicts(['kim', 'gotham']), ['available', 'available']);
  await runExpectingSuccess(['policy', 'set', 'min_length=4', '--db', server.db]);
  await runExpectingSuccess(['reserved', 'add', 'gotham', '--db', server.db]);
  await waitUntil(async () => (await server.verdict('gotham')) === 'reserved');
  const { reason, message } = (await server.check('kim')).json;
  assert.equal(reason, 'too_short');
  assert.match(message, /4/);
  assert.equal((await server.send('GET', '/v1/policy')).json.min_length, 4);
  assert.equal((await server.claim('1', 'kim')).status, 422);
});

test('metrics show the share of checks that skipped the database', async (t) => {
  const server = await startServer(t, { names });
  await waitUntil(async () => (await server.send('GET', '/readyz')).json.filter);
  const free = Array.from({ length: 998 }, (_, i) => `free${i}`);
  const metrics = await waitUntil(async () => {
    await server.verdicts([...names, ...free]);
    const now = await server.metrics();
    return now.dibs_database_skipped_ratio > 0.9 && now;
  });
  assert.equal(metrics['dibs_verdicts_total{verdict="taken"}'], metrics.dibs_checks_total / 500);
  const skipped = 1 - metrics.dibs_database_checks_total / metrics.dibs_checks_total;
  assert.ok(skipped < 1 && Math.abs(metrics.dibs_database_skipped_ratio - skipped) < 1e-5);
  assert.ok(metrics['dibs_http_replies_total{status="200"}'] >= 2);
});
