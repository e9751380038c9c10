// A thread that checks names until told to stop, so that its timings are the server's own.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData as url } from 'node:worker_threads';

let stopped = false;
parentPort.once('message', () => (stopped = true));

async function timeCheck(name, verdict) {
  const start = performance.now();
  const answer = await (await fetch(`${url}/v1/check?name=${name}`)).json();
  assert.equal(answer.verdict, verdict);
  return performance.now() - start;
}

await timeCheck('batman', 'taken');
parentPort.postMessage('ready');

const milliseconds = [];
while (!stopped) {
  milliseconds.push(await timeCheck('batman', 'taken'), await timeCheck('unclaimed', 'available'));
  await sleep(10);
}
parentPort.postMessage(milliseconds);
