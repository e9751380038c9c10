// Claims, holds, renames, releases, the policy and reserved names, through the command line.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { parseJsonLines } from '../support/dibs.mjs';
import { createAbsentStore, createStore } from './store.mjs';

test('claim reports claimed, unchanged, renamed or the refusal', async (t) => {
  const store = await createStore(t);
  const claim = (name, owner) => store.getStatusAndOutput('claim', name, '--owner', owner);
  assert.deepEqual(await claim('@BatMan', '1'), [0, 'BatMan\tclaimed\n']);
  assert.deepEqual(await claim('BatMan', '1'), [0, 'BatMan\tunchanged\n']);
  assert.deepEqual(await claim('batman', '2'), [1, 'batman\ttaken\n']);
  assert.deepEqual(await claim('bruce', '1'), [0, 'bruce\trenamed\n']);
  assert.deepEqual(await claim('batman', '2'), [1, 'batman\ttaken\n']);
  assert.deepEqual(await store.runJson('claim', 'robin', '--owner', '2'), {
    result: 'claimed',
    name: 'robin',
    owner: '2',
  });
  const refusal = await store.runJson('claim', 'ro.bin', '--owner', '3');
  assert.deepEqual([refusal.result, refusal.verdict], ['refused', 'similar']);
});

test('a forced claim reports the verdict it overrode, and never duplicates an owned name', async (t) => {
  const store = await createStore(t, 'batman');
  const forced = await store.runOk('claim', 'bat.man', '--owner', '2', '--force');
  assert.match(forced.stderr, /similar/);
  const withControls = await store.runJson('claim', 'a\tb', '--owner', '3\n', '--force');
  assert.deepEqual([withControls.result, withControls.reason], ['claimed', 'bad_character']);
  assert.deepEqual(await store.getStatusAndOutput('lookup', 'a\tb'), [0, 'a\\tb\t3\\n\n']);
  assert.equal((await store.run('claim', 'batman', '--owner', '4', '--force')).status, 1);
});

test('exactly one of several concurrent claims for look-alikes succeeds', async (t) => {
  const store = await createStore(t);
  const claims = ['lotus', 'lotus', 'LOTUS', 'lo.tus', 'l0tus'];
  const results = await Promise.all(claims.map((n, i) => store.run('claim', n, '--owner', `${i}`)));
  assert.deepEqual(results.map((result) => result.status).sort(), [0, 1, 1, 1, 1]);
});

test('lookup finds records by name or by owner', async (t) => {
  const store = await createAbsentStore(t);
  await store.runWithInput('id,username\n1,BatMan\n2,batman\n', 'import', '-', '--owner-column', 'id');
  assert.deepEqual(await store.getStatusAndOutput('lookup', 'batman'), [0, 'batman\t2\n']);
  assert.deepEqual((await store.runOk('lookup', 'BATMAN')).lines.sort(), ['BatMan\t1', 'batman\t2']);
  assert.deepEqual(await store.runJson('lookup', '--owner', '1'), {
    name: 'BatMan',
    owner: '1',
    state: 'owned',
  });
  assert.deepEqual(await store.getStatusAndOutput('lookup', 'robin'), [1, '']);
  assert.deepEqual(await store.getStatusAndOutput('lookup', '--owner', '3'), [1, '']);

  await store.runOk('claim', 'bruce', '--owner', '1');
  await store.runOk('hold', 'wayne', '--owner', '1');
  assert.deepEqual(await store.getStatusAndOutput('lookup', '--owner', '1'), [0, 'bruce\t1\n']);
  const { stdout } = await store.runOk('lookup', '--owner', '1', '--all');
  assert.match(stdout, /^bruce\t1\nwayne\t1\theld\t\S+Z\nBatMan\t1\tcooling\t\S+Z\n$/);
});

test('a hold blocks others until it is transferred or ended', async (t) => {
  const store = await createStore(t);
  const before = Date.now();
  const { expires } = await store.runJson('hold', 'robin', '--owner', 'form', '--for', '2h');
  const startTime = Date.parse(expires) - 7_200_000;
  assert.ok(startTime >= before - 1000 && startTime <= Date.now() + 1000, expires);
  assert.deepEqual(await store.getStatusAndOutput('hold', 'Robin', '--owner', '2'), [1, 'Robin\ttaken\n']);
  assert.equal((await store.run('claim', 'robin', '--owner', '1')).status, 1);
  await store.runOk('claim', 'robin', '--owner', '1', '--from', 'form');

  assert.match((await store.runOk('hold', 'joker', '--owner', '2')).stdout, /^joker\theld\t\S+Z\n$/);
  assert.deepEqual(await store.getStatusAndOutput('hold', '--end', '--owner', '2'), [0, 'joker\tended\n']);
  assert.deepEqual(await store.getStatusAndOutput('hold', '--end', '--owner', '2'), [1, '']);
  assert.deepEqual(await store.getVerdicts('joker'), ['available']);
});

test('a held name is available after the hold expires', async (t) => {
  const store = await createStore(t);
  const { expires } = await store.runJson('hold', 'robin', '--owner', '1', '--for', '1s');
  await sleep(Date.parse(expires) - Date.now() + 50);
  assert.deepEqual(await store.getVerdicts('robin'), ['available']);
});

test('released and erased names cool down, and forgotten ones do not', async (t) => {
  const store = await createStore(t, 'batman', 'robin', 'joker');
  assert.deepEqual(await store.getStatusAndOutput('release', 'BATMAN'), [0, 'batman\treleased\n']);
  assert.deepEqual(await store.getStatusAndOutput('release', '--owner', '2', '--erase'), [0, 'robin\terased\n']);
  assert.equal((await store.runJson('release', 'joker', '--forget')).result, 'forgotten');
  const names = ['batman', 'robin', 'joker'];
  assert.deepEqual(await store.getVerdicts(...names), ['taken', 'taken', 'available']);
  assert.deepEqual(await store.getVerdicts('batman', '--owner', '1'), ['available']);
  assert.doesNotMatch((await store.runOk('export')).stdout, /"owner":"[23]"/);
  assert.deepEqual(await store.getStatusAndOutput('release', 'joker', '--json'), [1, '{"result":"not_found"}\n']);
});

test('policy prints the defaults, and policy set changes later verdicts', async (t) => {
  const store = await createStore(t, 'batman');
  assert.deepEqual(await store.runJson('policy'), {
    min_length: 3,
    max_length: 30,
    separators: 'ignore',
    lookalikes: 'block',
    cooldown: '90d',
    max_hold: '24h',
    unicode: 'off',
    filter_kind: 'blocked',
    filter_rate: 0.01,
  });
  const { lines } = await store.runOk('policy', 'set', 'min_length=5', 'separators=distinct');
  assert.ok(lines.includes('min_length=5'));
  assert.deepEqual(await store.getVerdicts('kimi', 'bat.man'), ['invalid', 'available']);
  assert.deepEqual((await store.runOk('policy', 'set', ...lines)).lines, lines);
});

test('reserved names are listed, added and removed', async (t) => {
  const store = await createStore(t);
  assert.deepEqual(await store.runJson('reserved', 'add', 'Acme', 'staff-*', 'admin'), { added: 2 });
  assert.deepEqual(await store.getStatusAndOutput('reserved', 'remove', 'ADMIN'), [0, 'removed\t1\n']);
  assert.deepEqual(await store.getStatusAndOutput('reserved', 'remove', 'admin'), [1, 'removed\t0\n']);
  const { lines } = await store.runOk('reserved');
  assert.ok(['acme', 'staff-*', 'support'].every((name) => lines.includes(name)));
  assert.deepEqual(
    parseJsonLines(await store.runOk('reserved', '--json')),
    lines.map((name) => ({ name })),
  );
  const verdicts = await store.getVerdicts('ac.me', 'Staff-Kim', 'admin');
  assert.deepEqual(verdicts, ['reserved', 'reserved', 'available']);
});

test('a reserved name blocks the look-alikes of its uppercase form, and removal ignores case', async (t) => {
  const store = await createStore(t);
  await store.runOk('policy', 'set', 'unicode=on');
  await store.runOk('reserved', 'add', 'ibm', 'IBM', 'ВОТ');
  const names = ['lBM', '1bm', 'ibm', 'вот', 'BOT'];
  assert.deepEqual(await store.getVerdicts(...names, 'mall'), [...names.map(() => 'reserved'), 'available']);
  assert.deepEqual(await store.runJson('reserved', 'remove', 'iBm', 'вот'), { removed: 3 });
  assert.deepEqual(new Set(await store.getVerdicts(...names)), new Set(['available']));
});

test('every suggestion can be claimed', async (t) => {
  const store = await createStore(t, 'batman');
  assert.equal((await store.runOk('suggest', 'batman')).lines.length, 5);
  const suggestions = parseJsonLines(await store.runOk('suggest', 'batman', '-n', '8', '--json'));
  assert.equal(suggestions.length, 8);
  for (const { name } of suggestions) {
    await store.runOk('claim', name, '--owner', name);
  }
});

test('stats counts names by state, and verify finds no problem', async (t) => {
  const store = await createStore(t, 'batman', 'robin');
  await store.runOk('claim', 'bruce', '--owner', '1');
  await store.runOk('hold', 'joker', '--owner', '2');
  const { names, owners, held, cooling } = await store.runJson('stats');
  assert.deepEqual({ names, owners, held, cooling }, { names: 2, owners: 2, held: 1, cooling: 1 });
  assert.equal((await store.runOk('stats')).lines[0], 'names\t2');
  assert.ok((await store.runOk('verify')).lines.includes('problems\t0'));
  assert.equal((await store.runJson('verify', '--repair')).problems, 0);
});

test('a name without a letter gets the same refusal from check and claim', async (t) => {
  const store = await createStore(t);
  const refusal = [1, '123456\tinvalid\tno_letter\n'];
  assert.deepEqual(await store.getStatusAndOutput('check', '123456'), refusal);
  assert.deepEqual(await store.getStatusAndOutput('claim', '123456', '--owner', '1'), refusal);
});

test('replacing l with uppercase I in an owned name is similar', async (t) => {
  const store = await createStore(t, 'lynx11');
  assert.deepEqual(await store.getVerdicts('Iynx11'), ['similar']);
});

test('with Unicode on, an invisible character is invalid', async (t) => {
  const store = await createStore(t);
  await store.runOk('policy', 'set', 'unicode=on');
  assert.deepEqual(await store.getVerdicts('ot\u200bter', 'ötter'), ['invalid', 'available']);
});

test('an imported e-mail address can be looked up and renamed', async (t) => {
  const store = await createAbsentStore(t);
  await store.runWithInput('id,username\n7,kim@example.com\n', 'import', '-', '--owner-column', 'id');
  assert.deepEqual(await store.getStatusAndOutput('lookup', 'kim@example.com'), [0, 'kim@example.com\t7\n']);
  assert.deepEqual(await store.getStatusAndOutput('claim', 'kim', '--owner', '7'), [0, 'kim\trenamed\n']);
});

test('suggest exits with 1 when a pattern reserves every variant', async (t) => {
  const store = await createStore(t);
  await store.runOk('reserved', 'add', 'staff-*');
  assert.deepEqual(await store.getStatusAndOutput('suggest', 'staff-kim'), [1, '']);
});

test('with cooldown=forever, a name is still blocked five renames later', async (t) => {
  const store = await createStore(t, 'first');
  await store.runOk('policy', 'set', 'cooldown=forever');
  for (const name of ['second', 'third', 'fourth', 'fifth', 'sixth', 'seventh']) {
    await store.runOk('claim', name, '--owner', '1');
  }
  assert.deepEqual(await store.getVerdicts('first'), ['taken']);
});

test('reserved add - applies standard input atomically', async (t) => {
  const store = await createStore(t);
  const added = await store.runWithInput('\uFEFFacme\r\n\r\nteam-*', 'reserved', 'add', '-', 'shop');
  assert.equal(added.stdout, 'added\t3\n');
  assert.equal((await store.runWithInput('kim\na*b\n', 'reserved', 'add', '-')).status, 2);
  const utf16Result = await store.runWithInput(Buffer.from('\uFEFFkim\n', 'utf16le'), 'reserved', 'add', '-');
  assert.equal(utf16Result.stdout, 'added\t1\n');
  await store.runOk('reserved', 'remove', 'kim');
  assert.equal((await store.runWithInput('shop\n', 'reserved', 'remove', '-')).stdout, 'removed\t1\n');
  const verdicts = await store.getVerdicts('acme', 'team-1', 'shop', 'kim');
  assert.deepEqual(verdicts, ['reserved', 'reserved', 'available', 'available']);
});
