// Malformed, oversized and unusual requests.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { assertProblem, waitUntil, startServer, token } from '../support/server.mjs';
import { formatRequest, openConnection } from './raw.mjs';

const bearer = `Authorization: Bearer ${token}`;
const claim = '{"name":"robin"}';
const chunked = `10\r\n${claim}\r\n0\r\n\r\n`;
const getStatuses = (replies) => replies.map(({ status }) => status);

test('a request that could be framed in two ways is refused, and ends its connection', async (t) => {
  const server = await startServer(t);
  const put = (headers, body) => formatRequest('PUT /v1/owners/1', [bearer, ...headers], body);
  for (const request of [
    put(['Content-Length: 16', 'Content-Length: 60'], claim),
    put(['Content-Length: 16', 'Content-Length: 16'], claim),
    put(['Content-Length: +16'], claim),
    put(['Content-Length: -1'], claim),
    put(['Content-Length : 16'], claim),
    put(['Content-Length: 16', 'Transfer-Encoding: chunked'], chunked),
    put(['Transfer-Encoding: gzip, chunked'], chunked),
    formatRequest('GET /healthz', ['Content-Length: 0', 'Content-Length: 30']),
    put(['Transfer-Encoding: chunked', 'Transfer-Encoding: chunked'], chunked),
    put(['Transfer-Encoding: chunked'], `10\r\n${claim}0\r\n\r\n`),
    put(['X-Folded: a', ' Content-Length: 16'], claim),
    put(['X-Bare-Cr: a\rContent-Length: 16'], claim),
    put(['Host: second', 'Content-Length: 16'], claim),
    'GET /healthz HTTP/1.1\r\n\r\n',
    'nonsense\r\n\r\n',
    formatRequest('GET /healthz', ['no colon']),
  ]) {
    const connection = await openConnection(server);
    await connection.write(request + formatRequest('GET /healthz'));
    const replies = await connection.replies();
    assert.deepEqual(getStatuses(replies), [400], request);
    assert.equal(JSON.parse(replies[0].body).status, 400);
  }
  assert.equal((await server.metrics())['dibs_http_replies_total{status="400"}'], 16);
  assert.equal(await server.verdict('robin'), 'available');
});

test('a body is never read as the next request', async (t) => {
  const server = await startServer(t);
  const inner = formatRequest('PUT /v1/owners/1', [bearer, 'Content-Length: 16'], claim);
  const framings = [
    [`Content-Length: ${inner.length}`, inner],
    ['Transfer-Encoding: chunked', `${inner.length.toString(16)}\r\n${inner}\r\n0\r\n\r\n`],
  ];
  for (const method of ['GET', 'HEAD', 'DELETE', 'OPTIONS', 'TRACE', 'CONNECT', 'BREW']) {
    for (const [header, body] of framings) {
      const connection = await openConnection(server);
      await connection.write(
        formatRequest(`${method} /healthz`, [header], body) + formatRequest('GET /healthz', ['Connection: close']),
      );
      await connection.closed;
    }
  }
  assert.equal(await server.verdict('robin'), 'available');

  // Positive control: the same bytes outside a body do claim the name.
  const connection = await openConnection(server);
  await connection.write(formatRequest('GET /healthz') + inner);
  assert.deepEqual(getStatuses(await connection.replies(2)), [200, 201]);
});

test('unusual requests are handled as RFC 9112 specifies', async (t) => {
  const server = await startServer(t);
  const close = 'Connection: close';
  const putChunked = (headers, body) => formatRequest('PUT /v1/owners/1', ['Transfer-Encoding: chunked', close, ...headers], body);
  for (const [request, expected] of [
    [putChunked([bearer], `10;name=value\r\n${claim}\r\n0\r\n\r\n`), 201],
    [putChunked([], `10\r\n${claim}\r\n0\r\n${bearer}\r\n\r\n`), 401],
    [`\r\n${formatRequest('GET /healthz', [close])}`, 200],
    [formatRequest('GET /healthz', ['Connection: TE, close']) + formatRequest('GET /healthz'), 200],
    [formatRequest('GET //x/metrics', [bearer, close]), 404],
    [formatRequest('GET http://127.0.0.1/v1/check?name=a', [close]), 200],
    [formatRequest('GET /healthz', ['Connection: Upgrade, close', 'Upgrade: h2c']), 200],
    ['GET /healthz HTTP/2.0\r\nHost: test\r\n\r\n', 505],
  ]) {
    const connection = await openConnection(server);
    await connection.write(request);
    assert.deepEqual(getStatuses(await connection.replies()), [expected], request);
  }
});

test('raw UTF-8 in a query works, or the error mentions percent-encoding', async (t) => {
  const connection = await openConnection(await startServer(t));
  await connection.write(formatRequest(`GET /v1/check?name=${Buffer.from('josé').toString('latin1')}`));
  const [{ status, body }] = await connection.replies(1);
  assert.match(body, status === 200 ? /"input":"jos\xC3\xA9"/ : /percent-encoding/);
});

test('a request is rejected when its headers end, before its body is sent', async (t) => {
  const server = await startServer(t);
  for (const [line, headers, expected] of [
    ['POST /healthz', [], 405],
    ['GET /healthz', [], 413],
    ['POST /v1/check', ['Expect: 100-continue'], 401],
    ['PUT /v1/owners/1', [bearer], 413],
  ]) {
    const connection = await openConnection(server);
    await connection.write(formatRequest(line, [...headers, 'Content-Length: 15000000']));
    assert.deepEqual(getStatuses(await connection.replies()), [expected], line);
  }
});

test('a request can arrive one byte at a time', async (t) => {
  const connection = await openConnection(await startServer(t), { noDelay: true });
  for (const byte of formatRequest('PUT /v1/owners/1', [bearer, 'Transfer-Encoding: chunked'], chunked)) {
    await connection.write(byte);
    await sleep(1);
  }
  assert.deepEqual(getStatuses(await connection.replies(1)), [201]);
});

test('chunks, 100-continue, HEAD and HTTP/1.0 work', async (t) => {
  const server = await startServer(t);
  const connection = await openConnection(server);
  await connection.write(formatRequest('PUT /v1/owners/1', [bearer, 'Transfer-Encoding: chunked', 'Expect: 100-continue']));
  await connection.replies(1);
  await connection.write(chunked + 'GET /healthz HTTP/1.0\r\n\r\n');
  assert.deepEqual(getStatuses(await connection.replies()), [100, 201, 200]);

  const head = await server.send('HEAD', '/v1/check?name=robin');
  assert.deepEqual(
    [head.text, Number(head.headers['content-length'])],
    ['', (await server.check('robin')).text.length],
  );
});

test('pipelined requests are answered in order, each seeing those before', async (t) => {
  const server = await startServer(t);
  const connection = await openConnection(server);
  const check = formatRequest('GET /v1/check?name=robin');
  await connection.write(
    check.repeat(500) + formatRequest('PUT /v1/owners/1', [bearer, 'Content-Length: 16'], claim) + check.repeat(500),
  );
  const verdicts = (await connection.replies(1001)).map(({ body }) => JSON.parse(body).verdict);
  assert.deepEqual(verdicts, [...Array(500).fill('available'), undefined, ...Array(500).fill('taken')]);
});

test('bodies are accepted up to their limits, and no further', async (t) => {
  const server = await startServer(t);
  const put = (length) => server.send('PUT', '/v1/owners/1', { body: claim.padEnd(length) });
  assertProblem(await put(65_537), 413, /65536 bytes/);
  assert.equal((await put(65_536)).status, 201);

  const post = (body, headers) => server.send('POST', '/v1/check', { body, headers });
  assert.equal((await post('{"names":["robin"]}'.padEnd(16 << 20))).json.results[0].verdict, 'taken');
  assert.equal((await server.verdicts(Array(1_000_000).fill('x'))).length, 1_000_000);
  assertProblem(await post('x\n'.repeat(1_000_001), { 'content-type': 'text/plain' }), 413, /1000000/);
  assertProblem(await post(JSON.stringify({ names: Array(1_000_001).fill('x') })), 413, /1000000/);
  assertProblem(await post('{}', { 'content-encoding': 'gzip' }), 415, /compressed/);
});

test('a huge body is refused from its header, and its sender can still read why', async (t) => {
  const server = await startServer(t);
  const length = (16 << 20) + 1;
  for (const body of ['', 'x'.repeat(length)]) {
    const connection = await openConnection(server, { allowHalfOpen: true });
    const failure = await connection.write(formatRequest('POST /v1/check', [bearer, `Content-Length: ${length}`], body));
    assert.ifError(failure);
    assert.deepEqual(getStatuses(await connection.replies(1)), [413]);
  }
});

test('headers are accepted up to their limit', async (t) => {
  const server = await startServer(t);
  for (const [length, status] of [
    [30_000, 200],
    [40_000, 400],
  ]) {
    const connection = await openConnection(server);
    await connection.write(formatRequest('GET /healthz', [`Cookie: ${'x'.repeat(length)}`]));
    assert.deepEqual(getStatuses(await connection.replies(1)), [status]);
  }
});

test('connections that close before their response are freed', async (t) => {
  const server = await startServer(t);
  for (let i = 0; i < 100; i++) {
    const connection = await openConnection(server);
    const body = JSON.stringify({ name: `name${i}x` });
    const request = formatRequest(`PUT /v1/owners/${i}`, [bearer, `Content-Length: ${body.length}`], body);
    await connection.write(i % 2 ? request.slice(0, -3) : request);
    if (i % 3) connection.socket.destroy();
    else connection.socket.resetAndDestroy();
  }
  await waitUntil(async () => (await server.metrics()).dibs_http_connections === 1);
  assert.equal(await server.verdict('name1x'), 'available');
  assert.equal((await server.claim('1', 'name1x')).status, 201);
});
