// Load generator for both HTTP and Redis. It sends prebuilt requests, and compares every
// reply with the expected bytes.
import { connect } from 'node:net';
import { settings } from './settings.mjs';

/**
 * @typedef {object} Traffic
 * @property {{request: Buffer, expectedReply: Buffer}[]} exchanges
 * @property {number} connections
 * @property {number} pipelineDepth requests in flight per connection
 * @property {(received: Buffer) => number} getHeaderLength -1 while the header is incomplete
 */

/**
 * @param {number} port
 * @param {Traffic} traffic
 * @param {number} firstIndex index of the first exchange to send
 * @param {number} deadline
 * @returns {Promise<number>} the number of completed exchanges
 */
function runConnection(port, { exchanges, pipelineDepth, getHeaderLength }, firstIndex, deadline) {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true });
  let sentCount = 0;
  let completedCount = 0;
  /** @type {Buffer} */
  let received = Buffer.alloc(0);
  const sendRequest = () =>
    socket.write(exchanges[(firstIndex + sentCount++) % exchanges.length].request);

  function consumeReply() {
    const { expectedReply } = exchanges[(firstIndex + completedCount) % exchanges.length];
    const start = getHeaderLength(received);
    if (start < 0 || received.length < start + expectedReply.length) {
      return false;
    }
    if (expectedReply.compare(received, start, start + expectedReply.length) !== 0) {
      socket.destroy(new Error(`unexpected reply: ${received.subarray(0, 300)}`));
      return false;
    }
    received = received.subarray(start + expectedReply.length);
    completedCount++;
    return true;
  }

  return new Promise((resolve, reject) => {
    socket.on('data', (chunk) => {
      received = received.length ? Buffer.concat([received, chunk]) : chunk;
      while (consumeReply()) {
        if (performance.now() < deadline) {
          sendRequest();
        }
      }
      if (completedCount === sentCount) {
        resolve(completedCount);
        socket.destroy();
      }
    });
    socket.setTimeout(30_000, () => socket.destroy(new Error(`30 s timeout after: ${received}`)));
    socket.on('error', reject);
    socket.on('close', () => reject(new Error('the server closed the connection')));
    while (sentCount < pipelineDepth) {
      sendRequest();
    }
  });
}

/**
 * @param {number} port
 * @param {Traffic} traffic
 */
export async function measureThroughput(port, traffic) {
  const startTime = performance.now();
  const deadline = startTime + settings.seconds * 1000;
  const stride = Math.floor(traffic.exchanges.length / traffic.connections);
  const counts = await Promise.all(
    Array.from({ length: traffic.connections }, (_, index) =>
      runConnection(port, traffic, index * stride, deadline),
    ),
  );
  return (counts.reduce((sum, count) => sum + count) * 1000) / (performance.now() - startTime);
}
