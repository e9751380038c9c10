// Prints results as Markdown tables.

/** @typedef {import('./measure.mjs').Result} Result */
/** @typedef {{key: string, title: string, format: (value: number) => string}} Column */
/** @typedef {{label: string, results: Result[]}} Case */

/** @param {number} value */
export const formatNumber = (value) =>
  value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

/** @param {number} value */
export const formatCompact = (value) =>
  value.toLocaleString('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} bytes */
export const formatMegabytes = (bytes) => `${formatNumber(bytes / 1e6)} MB`;

/** @type {Record<string, Omit<Column, 'key'>>} */
const columns = {
  seconds: { title: 'Seconds', format: formatNumber },
  requests: { title: 'Requests per second', format: formatCompact },
  checks: { title: 'Checks per second', format: formatCompact },
  p99: { title: 'p99', format: (milliseconds) => `${formatNumber(milliseconds)} ms` },
  failed: { title: 'Failed', format: formatNumber },
  memory: { title: 'Memory', format: formatMegabytes },
  resident: { title: 'With mapped files', format: formatMegabytes },
  disk: { title: 'On disk', format: formatMegabytes },
  falsePositives: {
    title: 'False positives',
    format: (fraction) => `${formatNumber(fraction * 100)}%`,
  },
  reads: { title: 'Database reads per 1,000 checks', format: formatNumber },
};

/**
 * @param {Result} result
 * @param {string[]} keys the first is printed with its range
 */
function formatCells(result, keys) {
  return keys.map((key, index) => {
    const summary = result.metrics[key];
    if (!summary) {
      return '';
    }
    const { format } = columns[key];
    const range = index === 0 ? ` (${format(summary.min)} to ${format(summary.max)})` : '';
    return format(summary.median) + range;
  });
}

/**
 * @param {Result} dibsResult
 * @param {Result} peer
 * @param {string} key
 */
function formatSpeedup(dibsResult, peer, key) {
  const ratio = dibsResult.metrics[key].median / peer.metrics[key].median;
  const speedup = key === 'seconds' ? 1 / ratio : ratio;
  const targetStatus = peer.target
    ? `${peer.target}x: ${speedup >= peer.target ? 'met' : 'missed'}`
    : '';
  return [`${formatNumber(speedup)}x`, targetStatus];
}

/**
 * @typedef {object} Table
 * @property {string} title
 * @property {string} methodology how the results were measured
 * @property {string[]} keys the metrics to print; the first determines the speedup
 * @property {Case[]} cases
 * @property {boolean} [hasPeers] whether each case's first result is dibs, and the rest its peers
 */

/** @param {Table} table */
export function printTable({ title, methodology, keys, cases, hasPeers = true }) {
  const comparisonColumns = hasPeers ? ['Speedup', 'Target'] : [];
  const header = ['Case', 'Run', ...keys.map((key) => columns[key].title), ...comparisonColumns];
  const rows = cases.flatMap(({ label, results }) =>
    results.map((result, index) => [
      index === 0 ? label : '',
      result.name,
      ...formatCells(result, keys),
      ...(hasPeers && index > 0
        ? formatSpeedup(results[0], result, keys[0])
        : comparisonColumns.map(() => '')),
    ]),
  );
  const lines = [header, header.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`);
  console.log(`\n## ${title}\n\n${methodology}\n\n${lines.join('\n')}`);
}
