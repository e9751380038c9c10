// The life of a name over HTTP: claim, rename, hold, look up and release.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertProblem, waitUntil, ownerPath, startServer } from '../support/server.mjs';

test('a first claim is 201, and a retry or a rename 200', async (t) => {
  const server = await startServer(t);
  const record = { name: 'Batman', owner: '1', state: 'owned' };
  for (const status of [201, 200]) {
    const reply = await server.claim('1', '@Batman');
    assert.deepEqual([reply.status, reply.json], [status, record]);
  }
  assert.equal((await server.claim('1', 'bruce')).status, 200);
  const { name, others } = (await server.send('GET', '/v1/owners/1')).json;
  assert.deepEqual([name, others.length, others[0].name, others[0].state], ['bruce', 1, 'Batman', 'cooling']);
  assert.ok(Date.parse(others[0].expires) > Date.now() + 89 * 86_400_000);
});

test('a refusal carries its verdict and reason', async (t) => {
  const server = await startServer(t, { names: ['batman'] });
  for (const change of [server.claim, server.hold]) {
    for (const [name, status, verdict, reason] of [
      ['BATMAN', 409, 'taken'],
      ['bat-man', 409, 'similar'],
      ['support', 409, 'reserved'],
      ['123456', 422, 'invalid', 'no_letter'],
    ]) {
      const reply = await change('2', name);
      assertProblem(reply, status);
      assert.deepEqual([reply.json.verdict, reply.json.reason], [verdict, reason]);
    }
  }
  assertProblem(await server.send('GET', '/v1/owners/2'), 404);
});

test('a hold keeps a name until it is transferred, ended or expired', async (t) => {
  const server = await startServer(t);
  const { status, json } = await server.hold('form', 'robin');
  assert.deepEqual([status, json.name, json.state], [200, 'robin', 'held']);
  assert.ok(Date.parse(json.expires) > Date.now());
  assertProblem(await server.send('GET', '/v1/owners/form'), 404);
  assertProblem(await server.claim('1', 'robin'), 409);
  assert.equal((await server.claim('1', 'robin', { from: 'form' })).status, 201);

  await server.hold('form', 'alfred');
  assert.equal((await server.send('DELETE', '/v1/owners/form/hold')).status, 204);
  assertProblem(await server.send('DELETE', '/v1/owners/form/hold'), 404, /hold/);
  assert.equal(await server.verdict('alfred'), 'available');

  assert.equal((await server.hold('form', 'alfred', { seconds: 1 })).status, 200);
  await waitUntil(async () => (await server.verdict('alfred')) === 'available');
  assertProblem(await server.hold('form', 'alfred', { seconds: 86_401 }), 400, /max_hold/);
});

test('release and erase leave a name cooling, and forget frees it', async (t) => {
  const server = await startServer(t);
  for (const [name, query, verdict] of [
    ['released', '', 'taken'],
    ['kept', '?forget=0', 'taken'],
    ['erased', '?erase=1', 'taken'],
    ['forgotten', '?forget=true', 'available'],
  ]) {
    await server.claim(name, name);
    const reply = await server.send('DELETE', ownerPath(name) + query);
    assert.deepEqual([reply.status, reply.text, await server.verdict(name)], [204, '', verdict]);
    assertProblem(await server.send('GET', ownerPath(name)), 404);
  }
  assert.equal((await server.claim('released', 'released')).json.name, 'released');
  assertProblem(await server.claim('erased', 'erased'), 409);
  assertProblem(await server.send('DELETE', '/v1/owners/nobody'), 404);
  assertProblem(await server.send('DELETE', '/v1/owners/released?forget=1&erase=1'), 400, /not both/);
  assertProblem(await server.send('DELETE', '/v1/owners/released?forget=yes'), 400, /'forget'/);
});

test('a forced claim keeps any name and says what it overrode, and lookup finds it', async (t) => {
  const server = await startServer(t, { names: ['Kim', 'kim'] });
  const lookup = (name) => server.send('GET', `/v1/lookup?name=${encodeURIComponent(name)}`);
  assert.equal((await server.claim('1', 'kim', { force: true })).json.overrode.verdict, 'taken');
  assertProblem(await server.claim('2', 'kim', { force: true }), 409);
  const forced = await server.claim('2', 'kim@example.com', { force: true });
  assert.deepEqual([forced.status, forced.json.overrode.reason], [201, 'bad_character']);

  assert.equal((await lookup('kim@example.com')).json.matches[0].owner, '2');
  assert.deepEqual((await lookup('Kim')).json, { matches: [{ name: 'Kim', owner: null, state: 'owned' }] });
  assert.deepEqual((await lookup('KIM')).json.matches.map(({ name }) => name).sort(), ['Kim', 'kim']);
  assertProblem(await lookup('nobody'), 404);
  assertProblem(await server.send('GET', '/v1/lookup'), 400, /'name'/);
});

test('an owner id is any text of up to 255 bytes', async (t) => {
  const server = await startServer(t);
  const owners = ['a/hold', 'a+b c', '{id}', '"\n%41', 'é', 'x'.repeat(255)];
  for (const [i, owner] of owners.entries()) {
    assert.equal((await server.claim(owner, `name${i}`)).json.owner, owner);
    assert.equal((await server.send('GET', ownerPath(owner))).json.name, `name${i}`);
  }
  assert.equal((await server.send('GET', '/v1/owners/a+b%20c')).json.owner, 'a+b c');
  for (const id of ['x'.repeat(256), 'a%00b', '%FF']) {
    assertProblem(await server.send('PUT', `/v1/owners/${id}`, { json: { name: 'robin' } }), 400, /owner/);
    assertProblem(await server.send('GET', `/v1/owners/${id}`), 400, /owner/);
  }
  assert.equal(await server.verdict('robin'), 'available');
});

test('a bad body is refused with its cause, and changes nothing', async (t) => {
  const server = await startServer(t);
  const [claim, hold, batch] = [
    ['PUT', '/v1/owners/1'],
    ['PUT', '/v1/owners/1/hold'],
    ['POST', '/v1/check'],
  ];
  for (const [route, body, cause] of [
    [claim, '', /not valid JSON/],
    [claim, '{"name":"robin"', /not valid JSON/],
    [claim, '{"name":"robin"}x', /not valid JSON/],
    [claim, '"robin"', /JSON object/],
    [claim, '{"name":null}', /'name' is missing/],
    [claim, '{"name":7}', /'name' must be a string/],
    [claim, '{"name":"alfred","name":"robin"}', /duplicate/],
    [claim, '{"name":"robin\\u0000x"}', /NUL/],
    [claim, Buffer.from('{"name":"rob\xFFin"}', 'latin1'), /not valid JSON/],
    [claim, '{"name":"robin","force":"no"}', /'force' must be true or false/],
    [claim, '{"name":"robin","forse":true}', /'forse' is unknown/],
    [claim, `{"name":${'['.repeat(50_000)}`, /arrays and objects/],
    [hold, '{"name":"robin","seconds":0}', /'seconds'/],
    [hold, '{"name":"robin","seconds":1.5}', /'seconds'/],
    [batch, '{}', /array of strings/],
    [batch, '{"names":["robin",7]}', /array of strings/],
    [batch, '{"names":["robin",]}', /not valid JSON/],
    [batch, '{"names":["robin"],"names":["alfred"]}', /duplicate/],
  ]) {
    assertProblem(await server.send(...route, { body }), 400, cause);
  }
  assert.deepEqual(await server.verdicts(['robin', 'alfred']), ['available', 'available']);
});

test('a change with an unknown parameter is refused, and changes nothing', async (t) => {
  const server = await startServer(t);
  await server.claim('1', 'kim');
  assertProblem(await server.send('DELETE', '/v1/owners/1?erased=1'), 400, /'erased'/);
  assertProblem(await server.send('DELETE', '/v1/owners/1?forget=0&&Erase=1'), 400, /'Erase'/);
  assertProblem(await server.send('DELETE', '/v1/owners/1/hold?forget=1'), 400, /'forget'/);
  assert.equal((await server.send('GET', '/v1/owners/1')).json.name, 'kim');
  assert.equal((await server.send('DELETE', '/v1/owners/1?erase=1&')).status, 204);
});
