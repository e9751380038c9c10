// Starts, times and stops subprocesses.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';

/** @typedef {import('node:child_process').ChildProcess} ChildProcess */
/** @typedef {import('node:child_process').SpawnOptions} SpawnOptions */

/** @type {Set<ChildProcess>} */
const runningProcesses = new Set();
process.on('exit', () => runningProcesses.forEach((child) => child.kill('SIGINT')));
process.on('SIGINT', () => process.exit(130));
process.on('SIGTERM', () => process.exit(143));

/**
 * Starts a subprocess and collects its output.
 * @param {string[]} command
 * @param {SpawnOptions} [options] `env` extends this process's environment
 */
export function startProcess([program, ...args], { env, ...options } = {}) {
  const child = spawn(program, args, {
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { ...process.env, LC_ALL: 'C', ...env },
    ...options,
  });
  const captured = { stdout: '', stderr: '' };
  child.stdout?.on('data', (chunk) => (captured.stdout += chunk));
  child.stderr?.on('data', (chunk) => (captured.stderr += chunk));
  child.on('error', (error) => (captured.stderr += error.message));
  child.on('close', () => runningProcesses.delete(child));
  runningProcesses.add(child);
  return { child, captured };
}

/** @param {ChildProcess} child */
export async function stopProcess(child) {
  if (runningProcesses.has(child)) {
    child.kill('SIGINT');
    await once(child, 'close');
  }
}

/** Stops in reverse start order, so that a server exits before its database. */
export async function stopAllProcesses() {
  for (const child of [...runningProcesses].reverse()) {
    await stopProcess(child);
  }
}

/**
 * Returns a command's stdout. Throws unless its exit status is 0.
 * @param {string[]} command
 * @param {SpawnOptions} [options]
 */
export async function runCommand(command, options) {
  const { child, captured } = startProcess(command, options);
  const [status] = await once(child, 'close');
  if (status !== 0) {
    throw new Error(`${command.join(' ')} exited with status ${status}: ${captured.stderr}`);
  }
  return captured.stdout;
}

/**
 * Runs a script whose arguments are $1, $2 and so on.
 * @param {string} script
 * @param {string[]} args
 */
export const runShell = (script, ...args) =>
  runCommand(['bash', '-o', 'pipefail', '-c', script, 'bash', ...args]);

// Bash reads the clock, because Node takes milliseconds to spawn a subprocess.
const timingScript = `
  input=$1 output=$2 max_status=$3; shift 3
  start_time=$EPOCHREALTIME
  peak=$(command time -q -f %M -o /dev/fd/3 "$@" 3>&1 <"$input" >"$output") ||
    [ $? -le "$max_status" ] || exit
  echo "$peak $start_time $EPOCHREALTIME"`;

/**
 * Returns a command's wall time and peak memory.
 * @param {string[]} command
 * @param {{input?: string, output?: string, allowExitStatus1?: boolean}} [options] `input` and
 *   `output` are file paths
 */
export async function timeCommand(command, options = {}) {
  const { input = '/dev/null', output = '/dev/null', allowExitStatus1 = false } = options;
  const report = await runShell(
    timingScript,
    input,
    output,
    allowExitStatus1 ? '1' : '0',
    ...command,
  );
  const [kibibytes, startTime, endTime] = report.trim().split(/\s+/).map(Number);
  return { seconds: endTime - startTime, memory: kibibytes * 1024 };
}

/**
 * Returns a process's anonymous memory and its resident set size, in bytes.
 * @param {ChildProcess} child
 */
export function readMemoryUsage(child) {
  const status = readFileSync(`/proc/${child.pid}/status`, 'utf8');
  /** @param {string} field */
  const readBytes = (field) => Number(status.match(new RegExp(`${field}:\\s+(\\d+)`))?.[1]) * 1024;
  return { memory: readBytes('RssAnon'), resident: readBytes('VmRSS') };
}

/** The cores that this process may use. */
export const cores = execFileSync('taskset', ['-pc', String(process.pid)], { encoding: 'utf8' })
  .replace(/.*:/, '')
  .split(',')
  .flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });

/** Command prefixes that pin the server to one core and the load generator to the others. */
export const serverAffinity = ['taskset', '-c', String(cores[0])];
export const loadAffinity = ['taskset', '-c', (cores.length > 1 ? cores.slice(1) : cores).join()];
