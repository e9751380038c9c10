// Compares /openapi.json with the running routes. The unit test of the same name finds any it lacks.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertProblem, waitUntil, startServer, token } from '../support/server.mjs';

const account = { name: 'selina', password: 'a long enough password' };

// A request for each operation, in an order in which all succeed.
const examples = {
  claim: { json: { name: 'batman', force: true } },
  hold: { json: { name: 'bruce', seconds: 600 } },
  check: { query: '?name=batman&suggest=2' },
  checkMany: { json: { names: ['robin', 'x'] } },
  getOwner: {},
  lookup: { query: '?name=batman' },
  endHold: {},
  release: { query: '?forget=1' },
  getPolicy: {},
  getHealth: {},
  getReadiness: {},
  getMetrics: {},
  getDescription: {},
  getScript: {},
  signUp: { json: { ...account, full_name: 'Selina' } },
  signIn: { json: account },
};

async function describedServer(t) {
  const server = await startServer(t, { names: ['Bat.man'], args: ['--signup'] });
  await waitUntil(async () => (await server.send('GET', '/readyz')).status === 200);
  const document = (await server.send('GET', '/openapi.json')).json;
  const operations = Object.entries(document.paths).flatMap(([path, item]) =>
    Object.entries(item)
      .filter(([key]) => key !== 'parameters')
      .map(([key, operation]) => ({ ...operation, method: key.toUpperCase(), path: path.replace('{id}', '1') })),
  );
  return { server, document, operations };
}

function resolve(document, part) {
  return part.$ref
    ? part.$ref
        .split('/')
        .slice(1)
        .reduce((inner, key) => inner[key], document)
    : part;
}

function assertFits(document, reference, value) {
  const schema = resolve(document, reference);
  const type =
    value === null ? 'null' : Array.isArray(value) ? 'array' : Number.isInteger(value) ? 'integer' : typeof value;
  if (schema.type) assert.ok([schema.type].flat().includes(type), `${type} is not ${schema.type}`);
  if (schema.enum) assert.ok(schema.enum.includes(value), `${value} is not listed`);
  if (schema.const) assert.equal(value, schema.const);
  if (schema.items) value.forEach((item) => assertFits(document, schema.items, item));
  for (const key of schema.required ?? []) assert.ok(key in value, `${key} is missing`);
  for (const key of schema.properties ? Object.keys(value) : []) {
    assert.ok(key in schema.properties, `${key} is not described`);
    assertFits(document, schema.properties[key], value[key]);
  }
}

function assertDescribed(document, operation, reply) {
  const response = operation.responses[reply.status];
  assert.ok(response, `${operation.operationId} gave ${reply.status}: ${reply.text}`);
  const { content } = resolve(document, response);
  if (content) {
    const { schema } = content[reply.headers['content-type'].split(';')[0]];
    assertFits(document, schema, reply.json ?? reply.text);
  }
}

for (const [label, bearer] of [
  ['no token', null],
  ['a wrong token', 'wrong'],
  ['the token', token],
]) {
  test(`every route answers as described, with ${label}`, async (t) => {
    const { server, document, operations } = await describedServer(t);
    assert.deepEqual(operations.map(({ operationId }) => operationId).sort(), Object.keys(examples).sort());
    for (const [id, { query = '', json }] of Object.entries(examples)) {
      const operation = operations.find(({ operationId }) => operationId === id);
      if (json) assertFits(document, operation.requestBody.content['application/json'].schema, json);
      const reply = await server.send(operation.method, operation.path + query, { json, token: bearer });
      assertDescribed(document, operation, reply);
      if (operation.security || bearer === token) {
        assert.ok(reply.status < 300, `${id}: ${reply.text}`);
      } else {
        assertProblem(reply, 401);
        assert.equal(reply.headers['www-authenticate'], 'Bearer');
      }
    }
    assert.equal(await server.verdict('bruce'), 'available');
  });
}

test('problems are as described', async (t) => {
  const { server, document, operations } = await describedServer(t);
  for (const operation of operations) {
    for (const json of operation.requestBody ? [{}, { name: 'x' }, { name: 'admin' }] : [undefined]) {
      assertDescribed(document, operation, await server.send(operation.method, operation.path, { json }));
    }
  }
});

test('other methods and paths are refused', async (t) => {
  const { server, operations } = await describedServer(t);
  for (const { path } of operations) {
    const reply = await server.send('PATCH', path);
    assertProblem(reply, 405);
    const described = operations.filter((other) => other.path === path).map(({ method }) => method);
    const allowed = reply.headers.allow.split(', ').filter((method) => !['HEAD', 'OPTIONS'].includes(method));
    assert.deepEqual(allowed.sort(), described.sort());
  }
  const plain = await startServer(t);
  for (const path of ['/', '/signup', '/demo/explain', '/v1/check/robin', '/v1/owners/', '/v1/owners/1/x']) {
    assertProblem(await plain.send('GET', path), 404);
  }
});
