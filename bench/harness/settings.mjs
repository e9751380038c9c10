// Parses the command line: which jobs to run, and their sizes and durations.
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

export const usage = `Usage: node bench/run.mjs [OPTION...] [JOB...]

  --mode MODE     quick (default; 2 million names), full (adds 20 million) or tiny (smoke test)
  --names N,...   data set sizes; the server jobs use the last
  --rounds N      runs per implementation
  --seconds N     duration of a run against a server
  --build DIR     CMake build directory, configured with DIBS_BENCH=ON (default: build)
  --data DIR      cache generated names and stores in DIR
`;

const modes = new Map([
  ['tiny', { sizes: [20_000], rounds: 1, seconds: 1, connections: [64, 500] }],
  ['quick', { sizes: [2_000_000], rounds: 3, seconds: 2, connections: [64, 5000] }],
  ['full', { sizes: [2_000_000, 20_000_000], rounds: 5, seconds: 10, connections: [64, 5000] }],
]);

const stringOption = /** @type {const} */ ({ type: 'string' });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    mode: stringOption,
    names: stringOption,
    rounds: stringOption,
    seconds: stringOption,
    build: stringOption,
    data: stringOption,
    help: { type: 'boolean' },
  },
});

/** @param {string} argument */
function parsePositiveInteger(argument) {
  const number = Number(argument);
  if (!Number.isSafeInteger(number) || number < 1) {
    throw new Error(`expected a positive integer, got "${argument}"`);
  }
  return number;
}

const mode = modes.get(values.mode ?? 'quick');
if (!mode) {
  throw new Error(`--mode must be one of: ${[...modes.keys()].join(', ')}`);
}

/** @param {string} path relative to bench/ */
export const resolveBenchPath = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const build = resolve(values.build ?? resolveBenchPath('../build'));
const sizes = values.names?.split(',').map(parsePositiveInteger) ?? mode.sizes;

export const settings = {
  jobs: positionals,
  help: values.help,
  sizes,
  servedNameCount: sizes[sizes.length - 1],
  rounds: values.rounds ? parsePositiveInteger(values.rounds) : mode.rounds,
  seconds: values.seconds ? parsePositiveInteger(values.seconds) : mode.seconds,
  connections: mode.connections,
  build,
  data: values.data && resolve(values.data),
};

export const dibs = join(build, 'dibs');
