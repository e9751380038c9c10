// With unicode=on, names work as their language's keyboard types them.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError } from '../support/dibs.mjs';
import { createStore } from './store.mjs';

async function createUnicodeStore(t, ...settings) {
  const store = await createStore(t);
  await store.runOk('policy', 'set', 'unicode=on', ...settings);
  return store;
}

const readReasons = async (store, names) => (await store.run('check', ...names)).lines.map((line) => line.split('\t').at(-1));

test('letters and joiners that keyboards type are valid, in their contexts only', async (t) => {
  const store = await createUnicodeStore(t);
  const valid = ['น้ำฝน', 'ນ້ຳຝົນ', 'Արևիկ', 'ㅋㅋㅋ', 'علی\u200cرضا', 'ශ්\u200dරී', 'क्\u200cषमा', '田中', '민수', 'ｔａｒｏ', 'ｶﾞｸﾄ', 'ｔａｒｏ＿１'];
  assert.deepEqual(await readReasons(store, valid), valid.map(() => 'available'));
  const invalid = ['ot\u200cter', 'ot\u200dter', '\u200cرضا', 'رضا\u200c', 'رض\u200c\u200cا', 'น\u0e4d\u0e49าฝน', 'ｔａ！ｒｏ', 'ⓐbc'];
  assert.deepEqual(await readReasons(store, invalid), invalid.map(() => 'bad_character'));
  assert.deepEqual(await readReasons(store, ['田', 'あい', 'ｔａ']), ['too_short', 'too_short', 'too_short']);
});

test("a name is taken in its own language's uppercase, and with or without joiners and width", async (t) => {
  const pairs = [
    ['ipek', 'İpek'],
    ['İLKER', 'ilker'],
    ['ırmak', 'IRMAK'],
    ['γιώργος', 'ΓΙΩΡΓΟΣ'],
    ['ΜΑΪΟΣ', 'μάιος'],
    ['straße', 'STRASSE'],
    ['علی\u200cرضا', 'علیرضا'],
    ['taro', 'ｔａｒｏ'],
    ['ガクト', 'ｶﾞｸﾄ'],
  ];
  const store = await createUnicodeStore(t, 'lookalikes=allow');
  for (const [owned, other] of pairs) {
    await store.runOk('claim', owned, '--owner', owned);
    assert.equal((await store.runJson('claim', other, '--owner', 'other')).verdict, 'taken', other);
  }
  await store.runOk('reserved', 'add', 'info-*');
  assert.deepEqual(await store.getVerdicts('ADMİN', 'İNFO-kim', 'ａｄｍｉｎ'), ['reserved', 'reserved', 'reserved']);
  await store.runOk('verify');
});

test('stacked marks are invalid and get no suggestions, and a stem outside ASCII is cut', async (t) => {
  const store = await createUnicodeStore(t, 'max_length=255');
  const stacked = `\u0f40${'\u0f73'.repeat(339)}`;
  assert.deepEqual(await store.getStatusAndOutput('suggest', stacked), [1, '']);
  const { lines } = await store.runOk('suggest', '\ufdfa'.repeat(340), '-n', '20');
  assert.ok(lines.every((name) => [...name].length < 60), lines.join());
});

test('a reserved entry that no valid name could match is rejected, and nothing is added', async (t) => {
  const store = await createStore(t);
  for (const entry of ['"batman"', 'robin,', 'two words', 'kim@example.com', '...', 'a..b*', 'x'.repeat(256)]) {
    assertError(await store.run('reserved', 'add', 'joker', entry), /no valid name could match/);
  }
  assert.deepEqual(await store.getVerdicts('joker'), ['available']);
  await store.runOk('reserved', 'add', '_joker', '*_bot', 'josé', '007');
});

test('suggestions keep the letters and joiners that keyboards type', async (t) => {
  const store = await createUnicodeStore(t);
  for (const name of ['น้ำฝน', 'Արևիկ', 'ㅋㅋㅋ', 'علی\u200cرضا', 'ශ්\u200dරී']) {
    const { lines } = await store.runOk('suggest', name, '-n', '3');
    assert.deepEqual(lines.map((suggestion) => suggestion.includes(name)), [true, true, true], lines.join());
  }
});

test('reserved entries of standalone jamo, and suffixes that start with a mark, block valid names', async (t) => {
  const store = await createUnicodeStore(t);
  const names = ['ㅋㅋㅋ', 'ㅎㅎ민수', 'सीता'];
  assert.deepEqual(await store.getVerdicts(...names), names.map(() => 'available'));
  await store.runOk('reserved', 'add', 'ㅋㅋㅋ', 'ㅎㅎ*', '*\u093e');
  assert.deepEqual(await store.getVerdicts(...names), names.map(() => 'reserved'));
});
