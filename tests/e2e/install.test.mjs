// Tests the files that `make install` installs, from outside the checkout.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { buildEnvironment, createTempDirectory, program, root } from './support/dibs.mjs';

const buildDirectory = dirname(program);
const prefix = createTempDirectory();
execFileSync('cmake', ['--install', buildDirectory, '--prefix', prefix]);

const runCommand = (command, ...args) => execFileSync(command, args, { encoding: 'utf8' });
const findFiles = (directory, pattern) => runCommand('find', directory, '-name', pattern).trim().split('\n');
const libraryDirectory = dirname(findFiles(prefix, 'libdibs.a')[0]);

function runShell(script, cwd = createTempDirectory()) {
  const env = buildEnvironment({ PREFIX: prefix, SOURCE: root, LIBDIR: libraryDirectory });
  return execFileSync('bash', ['-euo', 'pipefail', '-c', script], { cwd, env, encoding: 'utf8' });
}

function assertExportsOnlyPublicSymbols(library) {
  const output = runCommand('nm', library.endsWith('.so') ? '-Dj' : '-gj', '--defined-only', library);
  const symbols = output.split('\n').filter((line) => line && !line.endsWith(':'));
  assert.ok(symbols.length > 0, `${library} exports no symbols`);
  assert.deepEqual(symbols.filter((symbol) => !symbol.startsWith('dibs_')), [], library);
}

test('the installed program initializes a store and checks a name', () => {
  const output = runShell('"$PREFIX/bin/dibs" init 2>&1 >/dev/null; "$PREFIX/bin/dibs" check batman');
  assert.match(output, /batman\tavailable\n$/);
});

test('the installed libraries export only dibs_ symbols', () => {
  for (const name of ['libdibs.a', 'libdibs-filter.a', 'libdibs.so', 'libdibs-filter.so']) {
    assertExportsOnlyPublicSymbols(join(libraryDirectory, name));
  }
});

test("the build tree's static libraries export only dibs_ symbols", () => {
  const libraries = findFiles(buildDirectory, 'libdibs*.a');
  assert.ok(libraries.some((path) => basename(path) === 'libdibs-filter.a'));
  libraries.forEach(assertExportsOnlyPublicSymbols);
});

test('the SONAME of each shared library has the major and minor version', () => {
  const [version] = runCommand(program, '--version').match(/\d+\.\d+/);
  for (const name of ['libdibs.so', 'libdibs-filter.so']) {
    const dynamicSection = runCommand('readelf', '-d', join(libraryDirectory, name));
    assert.equal(dynamicSection.match(/soname: \[(.*)\]/)[1], `${name}.${version}`);
  }
});

test('the shared filter library depends only on libc and libm', () => {
  const dynamicSection = runCommand('readelf', '-d', join(libraryDirectory, 'libdibs-filter.so'));
  assert.deepEqual([...dynamicSection.matchAll(/NEEDED.*\[(lib(?![cm]\.so).*)\]/g)], []);
});

for (const [linkage, flags] of [
  ['shared', '$(pkg-config --cflags --libs dibs)'],
  ['static', '$(pkg-config --static --cflags --libs dibs | sed -E "s/-l(dibs[-a-z]*)/-l:lib\\1.a/g")'],
]) {
  test(`the examples build with pkg-config against the ${linkage} libraries`, () => {
    const output = runShell(`export PKG_CONFIG_PATH=$LIBDIR/pkgconfig LD_LIBRARY_PATH=$LIBDIR
      cc "$SOURCE/examples/username_filter.c" ${flags} -o filter && ./filter
      cc "$SOURCE/examples/claim_name.c" ${flags} -o claim
      ./claim names.db Batman 1; ./claim names.db bat.man 2 || true`);
    assert.match(output, /@wonderwoman/);
    assert.match(output, /Batman is yours\.\nbat\.man: similar/);
  });
}

/** Builds and runs a C++ project that imports dibs with `importCommands`. Returns its build directory. */
function buildCMakeProject(importCommands, targets) {
  const projectDirectory = createTempDirectory();
  writeFileSync(
    join(projectDirectory, 'CMakeLists.txt'),
    `cmake_minimum_required(VERSION 3.22)
     project(user CXX)
     ${importCommands}
     add_executable(user user.cpp)
     target_compile_options(user PRIVATE -Wall -Wextra -Wpedantic -Werror)
     target_link_libraries(user PRIVATE ${targets})`,
  );
  writeFileSync(
    join(projectDirectory, 'user.cpp'),
    `#include <dibs/filter.h>
     #include <dibs/registry.h>
     #include <cstdio>
     int main() { std::puts(dibs_filter_kind_name(DIBS_FILTER_BLOCKED)); }`,
  );
  runShell(
    'cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_PREFIX_PATH="$PREFIX" && cmake --build build -j 2',
    projectDirectory,
  );
  assert.equal(runShell('build/user', projectDirectory), 'blocked\n');
  return join(projectDirectory, 'build');
}

test('a C++ project that requests version 0.1 finds and links the CMake package', () => {
  buildCMakeProject('find_package(dibs 0.1 REQUIRED)', 'dibs::filter dibs::registry');
});

test("FetchContent builds an optimized filter without the registry's dependencies", () => {
  const outputDirectory = buildCMakeProject(
    `set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
     include(FetchContent)
     FetchContent_Declare(dibs SOURCE_DIR "${root}")
     FetchContent_MakeAvailable(dibs)`,
    'dibs::filter',
  );
  const readOutputFile = (name) => readFileSync(join(outputDirectory, name), 'utf8');
  assert.doesNotMatch(readOutputFile('CMakeCache.txt'), /sqlite|jansson/i);
  assert.match(readOutputFile('compile_commands.json'), /-O3 .*portable\.c/);
  findFiles(outputDirectory, 'libdibs*.a').forEach(assertExportsOnlyPublicSymbols);
});

test('the man page and the bash completion list the commands', () => {
  assert.match(readFileSync(join(prefix, 'share/man/man1/dibs.1'), 'utf8'), /\.SS dibs filter uniq/);
  const getCompletions = (...words) =>
    runShell(`set +eu; . "$PREFIX/share/bash-completion/completions/dibs"
      COMP_WORDS=(dibs ${words.join(' ')}) COMP_CWORD=${words.length}; _dibs; echo "\${COMPREPLY[*]}"`);
  assert.equal(getCompletions('cl'), 'claim\n');
  assert.equal(getCompletions('filter', 'un'), 'uniq\n');
  assert.equal(getCompletions('help', 'filter', 'un'), 'uniq\n');
  assert.equal(getCompletions('--json', '--db', 'names.db', 'cl'), 'claim\n');
  assert.equal(getCompletions('--db', 'cl'), '\n');
  assert.equal(getCompletions('import', 'users.csv', '--owner'), '--owner-column\n');
});
