// Interleaves runs, so that changes in machine load affect all implementations equally.
import { settings } from './settings.mjs';

/**
 * @typedef {Record<string, number>} Sample the metrics of one run
 * @typedef {{median: number, min: number, max: number}} Summary
 *
 * @typedef {object} Implementation
 * @property {string} name
 * @property {() => Promise<Sample>} run measures once, and throws on a wrong answer
 * @property {number} [target] dibs's target speedup over this implementation
 *
 * @typedef {{name: string, target?: number, metrics: Record<string, Summary>}} Result
 */

/**
 * @param {number[]} values
 * @returns {Summary}
 */
function summarizeValues(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const lastIndex = sorted.length - 1;
  const median = (sorted[Math.floor(lastIndex / 2)] + sorted[Math.ceil(lastIndex / 2)]) / 2;
  return { median, min: sorted[0], max: sorted[lastIndex] };
}

/**
 * Runs each implementation once per round, rotating the order.
 * @param {Implementation[]} implementations
 * @returns {Promise<Result[]>}
 */
export async function runInterleaved(implementations) {
  const samples = implementations.map(() => /** @type {Sample[]} */ ([]));
  for (let round = 0; round < settings.rounds; round++) {
    for (let offset = 0; offset < implementations.length; offset++) {
      const index = (round + offset) % implementations.length;
      console.error(`round ${round + 1}: ${implementations[index].name}`);
      samples[index].push(await implementations[index].run());
    }
  }
  return implementations.map(({ name, target }, index) => {
    const runs = samples[index];
    const summaries = Object.keys(runs[0]).map((key) => [
      key,
      summarizeValues(runs.map((run) => run[key])),
    ]);
    return { name, target, metrics: Object.fromEntries(summaries) };
  });
}
