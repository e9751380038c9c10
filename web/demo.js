// The demo's panel that explains how the server reached a verdict, using the server's filter bits.

import { findElement } from './find.js';

/**
 * @typedef {object} Probe
 * @property {string} bucket
 * @property {boolean} maybe
 * @property {number} size The size of the filter, in bits.
 * @property {{position: number, set: boolean}[]} bits
 * @property {number} block_start
 * @property {string} block A "0" or "1" for each bit from `block_start` on.
 */

/**
 * @typedef {object} Explanation
 * @property {string} verdict
 * @property {Probe} [filter]
 * @property {boolean} asked_database
 * @property {boolean} false_positive
 * @property {number} nanoseconds
 */

const BLOCK_BITS = 512;

const field = /** @type {HTMLInputElement} */ (findElement('dibs-name'));
const cells = Array.from({ length: BLOCK_BITS }, () => document.createElement('i'));

/** Incremented on each change of the field, so that a stale reply is discarded. */
let latestRequestId = 0;

/**
 * @param {string} path
 * @returns {Promise<any>} The parsed reply, or undefined if the request failed.
 */
function fetchJson(path) {
  return fetch(path)
    .then((reply) => (reply.ok ? reply.json() : undefined))
    .catch(() => undefined);
}

/** @param {number} value */
function formatNumber(value, maximumFractionDigits = 0) {
  return value.toLocaleString('en', { maximumFractionDigits });
}

/** @param {number} bytes */
function formatSize(bytes) {
  return bytes < 1e6 ? `${formatNumber(bytes / 1e3)} kB` : `${formatNumber(bytes / 1e6, 1)} MB`;
}

/**
 * @param {string} id
 * @param {string} text
 */
function showStep(id, text, skipped = false) {
  findElement(`#${id} p`).textContent = text;
  findElement(`#${id}`).classList.toggle('skipped', skipped);
}

/** @param {Probe} [probe] */
function showBits(probe) {
  const start = probe?.block_start ?? 0;
  const probedIndexes = new Set(probe?.bits.map((bit) => bit.position - start));
  cells.forEach((cell, index) => {
    cell.classList.toggle('set', probe?.block[index] === '1');
    cell.classList.toggle('probed', probedIndexes.has(index));
  });
  const range = `Bits ${formatNumber(start)} to ${formatNumber(start + BLOCK_BITS - 1)}`;
  findElement('#range').textContent = probe ? `${range} of a ${formatSize(probe.size / 8)} filter` : '';
}

function resetExplanation(outcome = '') {
  showStep('normalize', 'Case, separators and look-alike characters are normalized.', true);
  showStep('probe', 'One clear bit proves that the name is free.', true);
  showStep('lookup', 'The database is queried only if the filter reports “maybe”.', true);
  showBits();
  findElement('#outcome').textContent = outcome;
}

/** @param {Explanation} explanation */
function describeDatabase({ verdict, asked_database: queried, false_positive: falsePositive }) {
  if (!queried) return 'Not queried.';
  if (falsePositive) return 'Queried: no match. Other names set those bits: a false positive.';
  if (verdict === 'available') return 'Queried: no equal or similar name.';
  return verdict === 'taken' ? 'Queried: found an equal name.' : 'Queried: found a similar name.';
}

/** @param {Explanation} explanation */
function showExplanation(explanation) {
  const { verdict, filter, asked_database: queried, nanoseconds } = explanation;
  if (filter) {
    const count = filter.bits.length;
    const clearCount = filter.bits.filter((bit) => !bit.set).length;
    const absentText = `${clearCount} of its ${count} bits ${clearCount === 1 ? 'is' : 'are'} clear: certainly free.`;
    showStep('normalize', `The name and its look-alikes share the key “${filter.bucket}”.`);
    showStep('probe', filter.maybe ? `All ${count} of its bits are set: maybe taken.` : absentText);
  } else {
    showStep('normalize', queried ? 'The name passes the rules.' : `The name rules reject it as ${verdict}.`);
    showStep('probe', queried ? 'Skipped: the filter is still loading.' : 'Skipped.', true);
  }
  showStep('lookup', describeDatabase(explanation), !queried);
  showBits(filter);
  findElement('#outcome').textContent = `Answer: ${verdict}, in ${formatNumber(nanoseconds / 1000, 1)} µs on the server.`;
}

field.addEventListener('dibs-check', async (event) => {
  const { state, name } = /** @type {CustomEvent} */ (event).detail;
  const requestId = ++latestRequestId;
  if (state === 'checking') return;
  if (state === 'empty') return resetExplanation();
  const explanation = await fetchJson(`demo/explain?${new URLSearchParams({ name })}`);
  if (requestId !== latestRequestId) return;
  if (explanation) showExplanation(explanation);
  else resetExplanation('Could not check.');
});

for (const button of findElement('.examples').querySelectorAll('button')) {
  button.addEventListener('click', async () => {
    const name = button.value || (await fetchJson('demo/false-positive'))?.name;
    if (name) field.value = name;
    else resetExplanation('Could not find a false positive. Try again.');
  });
}

findElement('#bits').append(...cells);
resetExplanation();
