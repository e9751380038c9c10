// Keys and filters for the tests of the filter commands.
import { join } from 'node:path';
import { runDibs, createTempDirectory, runExpectingSuccess } from '../support/dibs.mjs';

export const kinds = ['blocked', 'classic', 'counting', 'growing'];

/** `count` distinct lines. */
export const generateKeys = (prefix, count) =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index}\n`).join('');

export const createFilterPath = () => join(createTempDirectory(), 'filter.dibs');

/** Runs `dibs filter ...`. */
export const runFilter = (args, input) => runDibs(['filter', ...args], { input });
export const runFilterExpectingSuccess = (args, input) => runExpectingSuccess(['filter', ...args], { input });

/** The path of a new filter. */
export async function buildFilter(input, ...options) {
  const path = createFilterPath();
  await runFilterExpectingSuccess(['build', path, ...options], input);
  return path;
}

/** How many lines of `input` may be present. */
export async function countMatches(location, input, ...options) {
  const { stdout } = await runFilter(['check', '-c', location, ...options], input);
  return Number.parseInt(stdout);
}

export const runFilterJson = async (args, input) =>
  JSON.parse((await runFilterExpectingSuccess([...args, '--json'], input)).stdout);
