// Generates HTTP load with wrk.
import { cores, loadAffinity, runCommand } from './processes.mjs';
import { token } from './servers.mjs';
import { resolveBenchPath, settings } from './settings.mjs';

/**
 * @typedef {object} Load
 * @property {string[]} requests a function in requests.lua, and its arguments
 * @property {number} connections
 * @property {number} [seconds]
 */

/**
 * In the result, `requests` is the number of replies per second with a status below 400.
 * @param {import('./servers.mjs').Server} server
 * @param {Load} load
 */
export async function applyLoad(server, { requests, connections, seconds = settings.seconds }) {
  const threads = Math.max(1, Math.min(4, cores.length - 1));
  const options = [`-t${threads}`, `-c${connections}`, `-d${seconds}s`, '--timeout', '60s'];
  const script = ['-s', resolveBenchPath('harness/requests.lua')];
  const command = [...loadAffinity, 'wrk', ...options, ...script, server.url, '--', ...requests];
  const output = await runCommand(command, { env: { DIBS_TOKEN: token } });
  const report = JSON.parse(output.slice(output.lastIndexOf('{')));
  const successCount = report.replies - report.rejected;
  return {
    requests: successCount / (report.microseconds / 1e6),
    p99: report.p99 / 1000,
    failed: report.rejected + report.lost,
    successCount,
  };
}
