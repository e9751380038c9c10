// One table of users gives the same import in every form that a person or a database saves.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';

import { createTempFile } from '../support/dibs.mjs';
import { Postgres, getPostgresProgram, runSql } from '../support/postgres.mjs';
import { createAbsentStore } from './store.mjs';

const header = ['id', 'about', 'username'];
const users = [
  ['1', 'likes tea', 'kim'],
  ['2', '', '007bond'],
  ['3', '名前', 'null'],
  ['40', 'x', '=cmd'],
  ['500', 'y', 'Zoë'],
];
const owners = Object.fromEntries(users.map(([id, , name]) => [name, id]));
const byColumnName = ['--owner-column', 'id'];
const byNumber = ['--column', '3', '--owner-column', '1'];

async function assertImportsAllUsers(t, content, options = byColumnName) {
  const store = await createAbsentStore(t);
  const result = await store.runOk('import', createTempFile(content), ...options);
  assert.deepEqual(await store.getOwners(), owners, String(content));
  return result;
}

function formatTable({ delimiter = ',', ending = '\n', cell = (text) => text, headerRow = header } = {}) {
  return [headerRow, ...users].map((row) => row.map(cell).join(delimiter) + ending).join('');
}

const mysqlBorder = '+-----+-----------+----------+\n';
const savedForms = {
  'as plain CSV': formatTable(),
  'with CRLF and a byte-order mark': `\ufeff${formatTable({ ending: '\r\n' })}`,
  'with CR': formatTable({ ending: '\r' }),
  'with no final newline': formatTable().trimEnd(),
  'with semicolons': formatTable({ delimiter: ';' }),
  'with a space after each comma': formatTable({ delimiter: ', ' }),
  'with every cell quoted': formatTable({ cell: (text) => `"${text}"` }),
  'with other column names': formatTable({ headerRow: [' ID ', 'About', ' User Name '] }),
  'under a title, with empty rows': `All users,,\n,,\n${formatTable({ ending: '\n\n,,\n' })}`,
  "as Excel's Unicode text": Buffer.from(
    `\ufeff${formatTable({ delimiter: '\t', ending: '\r\n' })}`,
    'utf16le',
  ),
  'by mysql --batch': formatTable({ delimiter: '\t', cell: (text) => text || 'NULL' }),
  'by mysql --table': `${mysqlBorder}| id  | about     | username |
${mysqlBorder}|   1 | likes tea | kim      |
|   2 | NULL      | 007bond  |
|   3 | 名前      | null     |
|  40 | a | b     | =cmd     |
| 500 | y         | Zoë      |
${mysqlBorder}`,
};

for (const [form, content] of Object.entries(savedForms)) {
  test(`a table saved ${form} imports every name and owner`, (t) => assertImportsAllUsers(t, content));
}

test('a table in a Windows code page imports with --encoding', async (t) => {
  const content = Buffer.from(formatTable().replace('名前', 'é'), 'latin1');
  await assertImportsAllUsers(t, content, [...byColumnName, '--encoding', 'windows-1252']);
});

test('NULL names and decimal owner ids are kept, with a warning', async (t) => {
  const store = await createAbsentStore(t);
  const { stderr } = await store.runWithInput('id\tusername\n1.0\tNULL\n', 'import', '-', ...byColumnName);
  assert.match(stderr, /--null NULL.*spreadsheet/s);
  assert.deepEqual(await store.getOwners(), { NULL: '1.0' });
  await assertImportsAllUsers(t, `${formatTable()}6,,NULL\n`, [...byColumnName, '--null', 'NULL']);
});

const values = users.map((row) => `(${row[0]}, '${row[1]}', '${row[2]}')`).join(', ');
const setupSql = `CREATE TABLE users (id integer, about text, username text);
  INSERT INTO users VALUES ${values}, (6, 'no name yet', NULL);
  UPDATE users SET about = '"Q" said, at 5''10"' WHERE id = 500;`;
const query = 'SELECT * FROM users';

test('each tabular output mode of sqlite3 imports every name and owner', async (t) => {
  const runQuery = (...options) => execFileSync('sqlite3', [...options, ':memory:', setupSql, query]);
  for (const mode of [
    '-list',
    '-csv',
    '-tabs',
    '-column',
    '-table',
    '-box',
    '-markdown',
    '-json',
  ]) {
    await assertImportsAllUsers(t, runQuery(mode, '-header'));
  }
  await assertImportsAllUsers(t, runQuery('-list', '-noheader'), byNumber);
  await assertImportsAllUsers(t, runQuery('-csv', '-noheader'), byNumber);
});

test('each tabular output format of psql imports every name and owner', async (t) => {
  const { url } = await Postgres.createTemporary();
  await runSql(url, setupSql);
  const env = { ...process.env, PGCLIENTENCODING: 'UTF8' };
  const runQuery = (line, ...options) =>
    execFileSync(getPostgresProgram('psql'), ['-X', url, '-c', line, ...options], { env });
  await assertImportsAllUsers(t, runQuery(query, '-A'));
  await assertImportsAllUsers(t, runQuery(query, '-t'), byNumber);
  await assertImportsAllUsers(t, runQuery(query, '-At'), byNumber);

  await runSql(url, "UPDATE users SET about = E'two|\\nlines' WHERE id = 3");
  for (const style of [
    'format=aligned',
    'border=0',
    'border=2',
    'linestyle=unicode',
    'format=csv',
  ]) {
    await assertImportsAllUsers(t, runQuery(query, '-P', style));
  }
  await assertImportsAllUsers(t, runQuery('COPY users TO STDOUT'), byNumber);
  await assertImportsAllUsers(t, runQuery('COPY users TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE *)'));
});

test('columns or quotes that could be misread as names are rejected', async (t) => {
  const rows = "VALUES (1, 'kim'), (2, 'lee'), (30, 'max')";
  const query = `WITH users (id, username) AS (${rows}) SELECT * FROM users`;
  const runSqlite = (...options) => execFileSync('sqlite3', [...options, ':memory:', query]);
  const store = await createAbsentStore(t);
  for (const [content, message] of [
    [runSqlite('-column', '-noheader'), /several columns/],
    [runSqlite('-line'), /line mode/],
    [runSqlite('-ascii'), /ascii mode/],
    [runSqlite('-quote', '-header'), /single quotes/],
    ['id   username\n1    kim\n2    lee\n', /several columns/],
    ['username|kim\n\nusername|lee\n\nusername|max\n', /one field per line/],
    ['kim 1\nlee 2\n', /several columns/],
    ['kim:x:1000\nlee:x:1001\n', /several columns/],
  ]) {
    const { status, stderr } = await store.runWithInput(content, 'import', '-');
    assert.equal(status, 2, String(content));
    assert.match(stderr, message);
  }
  await store.runWithInput('Mary Smith\nLee Kim\nplayer 1\n', 'import', '-');
  await store.runWithInput('kim 1\nlee 2\n', 'import', '-', '--format', 'lines');
  const names = Object.keys(await store.getOwners()).sort();
  assert.deepEqual(names, ['Lee Kim', 'Mary Smith', 'kim 1', 'lee 2', 'player 1']);
});
