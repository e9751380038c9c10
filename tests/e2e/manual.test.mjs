// Tests the manual's examples, links and file references.
// A page's `console` blocks run in order, in one empty directory.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { buildEnvironment, waitForExit, createTempFile, createTempDirectory, findFreePort, program, root } from './support/dibs.mjs';

const pages = ['README.md', ...readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md')).map((name) => `docs/${name}`)];
const readPage = (page) => readFileSync(join(root, page), 'utf8');
const getCodeBlocks = (page, language) =>
  [...readPage(page).matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm'))].map((match) => match[1]);

/** Returns a bash script whose output should equal `transcript`. A server uses `port`, and is polled until ready. */
function buildScript(transcript, port) {
  const commands = transcript.match(/^\$ .*/gm).map((line) => {
    const command = line.slice(2).replaceAll('localhost:8080', `127.0.0.1:${port}`);
    const shellCommand = command.endsWith('&')
      ? `${command.slice(0, -1)} --listen 127.0.0.1:${port} >/dev/null & trap "kill $!; wait" EXIT
         curl --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:${port}/readyz &>/dev/null`
      : command;
    return `cat <<'PROMPT'\n${line}\nPROMPT\n${shellCommand}`;
  });
  return ['exec 2>&1', 'curl() { command curl -s --noproxy "*" "$@"; }', ...commands].join('\n');
}

for (const page of pages.filter((name) => getCodeBlocks(name, 'console').length)) {
  test(`the commands in ${page} print the documented output`, async () => {
    const transcript = getCodeBlocks(page, 'console').join('');
    const env = buildEnvironment({ PATH: `${dirname(program)}:${process.env.PATH}` });
    const options = { cwd: createTempDirectory(), env, stdio: ['ignore', 'pipe', 'pipe'] };
    const result = await waitForExit(spawn('bash', ['-c', buildScript(transcript, await findFreePort())], options));
    assert.equal(result.stdout, transcript);
  });
}

test("the README's C program compiles and runs", () => {
  const source = createTempFile(getCodeBlocks('README.md', 'c')[0], 'names.c');
  const library = join(dirname(program), 'src/filter/libdibs-filter.a');
  const sanitizers = readFileSync(join(dirname(program), 'CMakeCache.txt'), 'utf8').match(/^DIBS_SANITIZE:STRING=(.+)/m);
  const flags = sanitizers ? [`-fsanitize=${sanitizers[1]}`] : [];
  execFileSync('cc', [source, `-I${root}include`, library, '-lm', '-o', `${source}.out`, ...flags]);
  assert.equal(execFileSync(`${source}.out`, { encoding: 'utf8' }), 'certainly free\n');
});

test('every relative link resolves to a file and a heading', () => {
  const toAnchor = (heading) => heading.toLowerCase().replace(/[^\w -]/g, '').trim().replaceAll(' ', '-');
  const brokenLinks = [];
  for (const page of pages) {
    for (const [link, path, fragment] of readPage(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      const found = existsSync(join(root, target)) && (!fragment || readPage(target).match(/^#+ .*/gm).map(toAnchor).includes(fragment));
      if (!found) brokenLinks.push(`${page}: ${link}`);
    }
  }
  assert.deepEqual(brokenLinks, []);
});

const SOURCE_DIRECTORIES = ['.ci', 'bench', 'cmake', 'docs', 'examples', 'fuzz', 'include', 'packaging', 'scripts', 'src', 'tests'];
const EXTERNAL_FILES = ['names.c', 'xxhash.h']; // a file that the reader creates, and a dependency's header
const projectPaths = execFileSync('find', [...SOURCE_DIRECTORIES, 'web', '-name', 'node_modules', '-prune', '-o', '-print'], {
  cwd: root,
  encoding: 'utf8',
}).split('\n');

/** Returns the path, or path suffix, that a code span cites, or undefined if it cites none. */
function getCitedPath(span, citesTests) {
  const [word] = span.split(' ');
  if (!/^[\w.][\w./-]*$/.test(word) || EXTERNAL_FILES.includes(word)) return undefined;
  if (word.includes('/') && SOURCE_DIRECTORIES.includes(word.split('/')[0])) return word.replace(/\/$/, '');
  if (/^\w.*\.(c|h|cpp|hpp|mjs|cmake)$/.test(word)) return word;
  if (/^\w+\/\w+_test$/.test(word)) return `tests/unit/${word}.c`;
  if (citesTests && /^\w+\/[\w-]+$/.test(word)) return `tests/e2e/${word}.test.mjs`;
  return undefined;
}

/** Returns the code spans of `markdown` that cite a missing file. With `citesTests`, `a/b` names an end-to-end test. */
function findMissingReferences(markdown, citesTests) {
  const spans = [...markdown.replace(/^```[^]*?^```/gm, '').matchAll(/`([^`]+)`/g)].map((match) => match[1]);
  return [...new Set(spans)].filter((span) => {
    const citedPath = getCitedPath(span, citesTests);
    return citedPath && !projectPaths.some((path) => path === citedPath || path.endsWith(`/${citedPath}`));
  });
}

test('the reference check reports a missing unit test, end-to-end test, source file or directory', () => {
  const existing = ['base/sorter_test', 'web/page', 'dibs/filter.h', 'src/base', 'scripts/lint FILE'];
  const missing = ['base/missing_test', 'web/missing', 'missing.c', 'base/filter.h', 'src/missing', 'scripts/missing FILE'];
  const markdown = [...existing, ...missing].map((span) => `\`${span}\``).join(', ');
  assert.deepEqual(findMissingReferences(markdown, true), missing);
});

test('every test and source file that the manual cites exists', () => {
  const missing = pages.flatMap((page) =>
    findMissingReferences(readPage(page), page === 'docs/guarantees.md').map((span) => `${page}: ${span}`),
  );
  assert.deepEqual(missing, []);
});
