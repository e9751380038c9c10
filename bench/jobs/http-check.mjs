// Compares GET /v1/check on one core with Node servers.
import assert from 'node:assert/strict';
import { getNamesFile, getQueriesFile, readLines, getStore } from '../harness/data.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { runShell } from '../harness/processes.mjs';
import { formatCompact, formatNumber, printTable } from '../harness/report.mjs';
import { loadRedisSet, startDibs, startPeer, startRedis } from '../harness/servers.mjs';
import { dibs, settings } from '../harness/settings.mjs';
import { applyLoad } from '../harness/wrk.mjs';

/**
 * No taken name may be reported available. Up to 2% of free ones may be similar or false positives.
 * @param {import('../harness/servers.mjs').Server} server
 * @param {import('../harness/data.mjs').Queries} queries
 */
async function checkAnswers({ url }, { path, isTaken }) {
  let rejectedCount = 0;
  for (const [index, name] of readLines(path).slice(0, 1000).entries()) {
    const reply = await fetch(`${url}/v1/check?name=${name}`);
    const { available } = /** @type {{available: boolean}} */ (await reply.json());
    assert(!(available && isTaken[index]), `${name} is taken but was reported available`);
    rejectedCount += Number(!available && !isTaken[index]);
  }
  assert(rejectedCount <= 20, `${rejectedCount} of 1,000 queries were free but rejected`);
}

/** @param {number} size */
async function startServers(size) {
  const redis = await startRedis({ singleCore: false });
  await loadRedisSet(redis, size);
  const buildBitmap = 'tr A-Z a-z <"$1" | "$2" filter build --raw "$3"';
  await runShell(buildBitmap, await getNamesFile(size), dibs, `${redis.url}/bitmap`);
  const options = { singleCore: true, database: redis.url };
  return {
    dibsServer: await startDibs(await getStore(size), options),
    setPeer: await startPeer('node-redis', options),
    bitmapPeer: await startPeer('express-bitmap', options),
    fixedReplyPeer: await startPeer('fixed-reply', options),
  };
}

export async function benchmarkHttpCheck() {
  const size = settings.servedNameCount;
  const queries = await getQueriesFile(size, Math.min(size, 500_000));
  const requests = ['check', queries.path];
  const { dibsServer, setPeer, bitmapPeer, fixedReplyPeer } = await startServers(size);
  for (const server of [dibsServer, setPeer, bitmapPeer, fixedReplyPeer]) {
    if (server !== fixedReplyPeer) {
      await checkAnswers(server, queries);
    }
    await applyLoad(server, { requests, connections: 64, seconds: 1 }); // warm-up
  }

  const cases = [];
  for (const connections of settings.connections) {
    const load = { requests, connections };
    const [setTarget, bitmapTarget] = connections > 64 ? [2, 5] : [];
    const results = await runInterleaved([
      { name: 'dibs', run: () => applyLoad(dibsServer, load) },
      { name: 'Node http + Redis set', target: setTarget, run: () => applyLoad(setPeer, load) },
      { name: 'Express + GETBIT', target: bitmapTarget, run: () => applyLoad(bitmapPeer, load) },
      { name: 'Node http, fixed reply', target: 1, run: () => applyLoad(fixedReplyPeer, load) },
    ]);
    cases.push({ label: `${formatNumber(connections)} connections`, results });
  }
  printTable({
    title: 'GET /v1/check',
    methodology:
      `${formatCompact(size)} names, 95% of checks free, ${settings.seconds} s of wrk per run. Each HTTP ` +
      "server is pinned to one core and wrk to the others; the peers' Redis may use any core.",
    keys: ['requests', 'p99', 'failed'],
    cases,
  });
}
