// Runs the benchmarks of dibs's commands and server, and prints their tables as Markdown.
import { cpus, totalmem } from 'node:os';
import { stopAllProcesses } from './harness/processes.mjs';
import { settings, usage } from './harness/settings.mjs';
import { benchmarkCheckFile } from './jobs/check-file.mjs';
import { benchmarkClaims } from './jobs/claims.mjs';
import { benchmarkFilterCommands } from './jobs/filter-commands.mjs';
import { benchmarkOtherFilterCommands } from './jobs/filter-others.mjs';
import { benchmarkHttpBatch } from './jobs/http-batch.mjs';
import { benchmarkHttpCheck } from './jobs/http-check.mjs';
import { benchmarkImport } from './jobs/import.mjs';
import { benchmarkOtherRegistryCommands } from './jobs/registry-others.mjs';
import { benchmarkLookupMethods } from './jobs/why.mjs';

/** @type {Record<string, () => Promise<void>>} */
const jobs = {
  filter: benchmarkFilterCommands,
  import: benchmarkImport,
  'check-file': benchmarkCheckFile,
  'http-check': benchmarkHttpCheck,
  'http-batch': benchmarkHttpBatch,
  claims: benchmarkClaims,
  why: benchmarkLookupMethods,
  'filter-others': benchmarkOtherFilterCommands,
  'registry-others': benchmarkOtherRegistryCommands,
};

const selectedJobs = settings.jobs.length ? settings.jobs : Object.keys(jobs);
if (settings.help || !selectedJobs.every((name) => Object.hasOwn(jobs, name))) {
  console.error(`${usage}\nJobs: ${Object.keys(jobs).join(', ')}`);
  process.exit(settings.help ? 0 : 2);
}

console.log(
  `${cpus()[0].model}, ${cpus().length} cores, ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
    `Node ${process.version}. Medians of ${settings.rounds} interleaved runs, minimum to maximum ` +
    'in parentheses.',
);
for (const name of selectedJobs) {
  try {
    await jobs[name]();
  } catch (error) {
    console.error(`Job ${name} failed:`, error);
    process.exitCode = 1;
  }
  await stopAllProcesses();
}
