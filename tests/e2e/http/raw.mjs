// A raw TCP connection to a server under test, for requests that no HTTP client would send.
import { once } from 'node:events';
import { connect } from 'node:net';

/** `replies(n)` waits for n whole replies, or for the end of the connection, and returns all so far. */
export async function openConnection(server, options = {}) {
  const socket = connect({ host: '127.0.0.1', port: server.port, ...options });
  server.sockets.push(socket);
  const all = [];
  let unread = '';
  let wake = () => {};
  socket.on('error', () => {}); // a reset shows as an early end
  socket.on('data', (chunk) => {
    unread += chunk.toString('latin1');
    for (let reply; (reply = parseReply(unread)); unread = unread.slice(reply.length)) all.push(reply);
    wake();
  });
  const closed = new Promise((done) => socket.on('close', done)).then(() => wake());
  await once(socket, 'connect');
  return {
    socket,
    closed,
    write: (text) => new Promise((done) => socket.write(text, 'latin1', done)),
    async replies(count = Infinity) {
      while (all.length < count && !socket.destroyed) await new Promise((done) => (wake = done));
      return all;
    },
  };
}

function parseReply(text) {
  const start = text.indexOf('\r\n\r\n') + 4;
  if (start < 4) return undefined;
  const head = text.slice(0, start);
  const length = start + Number(/^content-length: (\d+)/im.exec(head)?.[1] ?? 0);
  return length > text.length
    ? undefined
    : { status: Number(head.slice(9, 12)), head, body: text.slice(start, length), length };
}

/** Formats a request with these header lines and this body. */
export function formatRequest(line, headers = [], body = '') {
  return [`${line} HTTP/1.1`, 'Host: test', ...headers, '', body].join('\r\n');
}
