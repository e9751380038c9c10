// Tests scripts/check-modules on small generated source trees. `make lint` runs it on src/.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { createTempDirectory, root } from './support/dibs.mjs';

/** Runs the check on a tree given as `{path: [included header, ...]}`, and returns its error lines. */
function checkModules(tree) {
  const sourceDirectory = createTempDirectory();
  for (const [path, headers] of Object.entries(tree)) {
    const directives = headers.map((header) => `#include ${header.startsWith('<') ? header : `"${header}"`}\n`);
    mkdirSync(dirname(join(sourceDirectory, path)), { recursive: true });
    writeFileSync(join(sourceDirectory, path), directives.join(''));
  }
  const { status, stderr } = spawnSync(join(root, 'scripts/check-modules'), [sourceDirectory], { encoding: 'utf8' });
  assert.equal(status, stderr ? 1 : 0);
  return stderr.split('\n').filter(Boolean).map((line) => line.trim());
}

function assertCycle(tree, nodeType, expectedNodes) {
  const [header, ...nodes] = checkModules(tree);
  assert.equal(header, `include cycle between ${nodeType}:`);
  assert.deepEqual(nodes.sort(), expectedNodes);
}

test('an acyclic tree with allowed dependencies passes', () => {
  const errors = checkModules({
    'base/text.h': ['<dibs/types.h>', '<stdio.h>', '<sys/stat.h>'],
    'store/store.h': ['base/text.h'],
    'store/store.c': ['store/store.h'],
    'store/sqlite/driver.c': ['store/store.h'],
    'signup/demo.c': ['<dibs/filter.h>', '<dibs/registry.h>', 'store/store.h'],
  });
  assert.deepEqual(errors, []);
});

test('a forbidden dependency is reported with its file and line, in every include form', () => {
  const errors = checkModules({
    'filter/kind.h': [],
    'store/store.h': [],
    'http/server.c': ['store/store.h', '<store/store.h>', '../store/store.h', '<dibs/registry.h>'],
    'signup/demo.c': ['filter/kind.h'],
  });
  assert.deepEqual(errors, [
    'http/server.c:1: http may not include store/store.h',
    'http/server.c:2: http may not include store/store.h',
    'http/server.c:3: http may not include store/store.h',
    'http/server.c:4: http may not include dibs/registry.h',
    'signup/demo.c:1: signup may not include filter/kind.h',
  ]);
});

test('a module that is not in the dependency table is reported', () => {
  assert.match(checkModules({ 'util/util.c': [] }).join(), /^util: not in the dependency table/);
});

test('a cycle of three headers is reported', () => {
  const tree = { 'base/a.h': ['base/b.h'], 'base/b.h': ['c.h'], 'base/c.h': ['base/a.h'] };
  assertCycle(tree, 'files', ['base/a.h', 'base/b.h', 'base/c.h']);
});

test('a cycle between sibling directories is reported when only their subdirectories form it', () => {
  const tree = {
    'cli/io/x/one/a.c': ['cli/io/y/one/b.h'],
    'cli/io/y/one/b.h': [],
    'cli/io/y/two/c.c': ['cli/io/x/two/d.h'],
    'cli/io/x/two/d.h': [],
  };
  assertCycle(tree, 'directories', ['cli/io/x/', 'cli/io/y/']);
});

test('a cycle between a directory and its subdirectory is reported', () => {
  const tree = { 'store/open.c': ['store/sqlite/sqlite.h'], 'store/sqlite/sqlite.h': ['store/driver.h'], 'store/driver.h': [] };
  assertCycle(tree, 'directories', ['store/*', 'store/sqlite/']);
});
