// Compares batched POST /v1/check with a Redis set.
import assert from 'node:assert/strict';
import { getQueriesFile, readLines, getStore } from '../harness/data.mjs';
import { measureThroughput } from '../harness/load-generator.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { readMemoryUsage } from '../harness/processes.mjs';
import { formatCompact, printTable } from '../harness/report.mjs';
import { loadRedisSet, startDibs, startRedis, token } from '../harness/servers.mjs';
import { settings } from '../harness/settings.mjs';

/** @typedef {import('../harness/servers.mjs').Server} Server */
/** @typedef {import('../harness/load-generator.mjs').Traffic} Traffic */
/** @typedef {{names: string[], isTaken: number[]}} Batch */

const batchSize = 1000;
const connections = 4;

/**
 * @param {import('../harness/data.mjs').Queries} queries
 * @returns {Batch[]}
 */
function splitIntoBatches({ path, isTaken }) {
  const names = readLines(path);
  return Array.from({ length: Math.floor(names.length / batchSize) }, (_, index) => {
    const bounds = [index * batchSize, (index + 1) * batchSize];
    return { names: names.slice(...bounds), isTaken: [...isTaken.subarray(...bounds)] };
  });
}

/**
 * Sends each batch once, verifies the verdicts, and records the reply as the expected one.
 * @param {Server} server
 * @param {Batch[]} batches
 * @returns {Promise<Traffic>}
 */
async function buildHttpTraffic({ url }, batches) {
  const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'text/plain' };
  const exchanges = [];
  for (const { names, isTaken } of batches) {
    const body = `${names.join('\n')}\n`;
    const expectedReply = await (
      await fetch(`${url}/v1/check`, { method: 'POST', headers, body })
    ).text();
    const verdicts = expectedReply.trimEnd().split('\n');
    assert.deepEqual(
      verdicts.map((verdict) => Number(verdict === 'taken')),
      isTaken,
    );
    const fields = Object.entries({ Host: 'localhost', ...headers, 'Content-Length': body.length });
    const head = ['POST /v1/check HTTP/1.1', ...fields.map((field) => field.join(': '))];
    const request = [...head, '', body].join('\r\n');
    exchanges.push({ request: Buffer.from(request), expectedReply: Buffer.from(expectedReply) });
  }
  /** @param {Buffer} received */
  function getHeaderLength(received) {
    const end = received.indexOf('\r\n\r\n');
    return end < 0 ? end : end + 4;
  }
  return { exchanges, connections, pipelineDepth: 1, getHeaderLength };
}

/**
 * @param {Batch[]} batches
 * @returns {Traffic}
 */
function buildRedisTraffic(batches) {
  /** @param {string[]} items */
  const encodeArray = (items) => Buffer.from(`*${items.length}\r\n${items.join('\r\n')}\r\n`);
  const exchanges = batches.map(({ names, isTaken }) => {
    const args = ['SMISMEMBER', 'names', ...names.map((name) => name.toLowerCase())];
    return {
      request: encodeArray(args.map((arg) => `$${arg.length}\r\n${arg}`)),
      expectedReply: encodeArray(isTaken.map((taken) => `:${taken}`)),
    };
  });
  return { exchanges, connections, pipelineDepth: 4, getHeaderLength: () => 0 };
}

/**
 * @param {Server} server
 * @param {Traffic} traffic
 */
async function measureChecks({ port, child }, traffic) {
  return {
    checks: batchSize * (await measureThroughput(port, traffic)),
    ...readMemoryUsage(child),
  };
}

export async function benchmarkHttpBatch() {
  const size = settings.servedNameCount;
  const redis = await startRedis({ singleCore: true });
  await loadRedisSet(redis, size);
  const dibsServer = await startDibs(await getStore(size), { singleCore: true });

  const cases = [];
  for (const freePercent of [95, 0]) {
    const batches = splitIntoBatches(
      await getQueriesFile(size, Math.min(size, 2_000_000), freePercent),
    );
    const httpTraffic = await buildHttpTraffic(dibsServer, batches);
    const redisTraffic = buildRedisTraffic(batches);
    const results = await runInterleaved([
      { name: 'dibs', run: () => measureChecks(dibsServer, httpTraffic) },
      {
        name: 'Redis set',
        target: freePercent ? 2 : undefined,
        run: () => measureChecks(redis, redisTraffic),
      },
    ]);
    cases.push({ label: `${freePercent}% free`, results });
  }
  printTable({
    title: 'POST /v1/check',
    methodology:
      `${formatCompact(size)} names; batches of 1,000 on ${connections} connections; each server on ` +
      'one core. Redis gets `SMISMEMBER`, pipelined four deep. Both are exact, and every reply ' +
      'is compared. "Memory" is anonymous: dibs also reads its store through the page cache.',
    keys: ['checks', 'memory', 'resident'],
    cases,
  });
}
