// Helpers shared by the peer servers. Usage: node PEER PORT DATABASE_URL
import { createServer } from 'node:http';
import { createRequire } from 'node:module';

/** Loads a package untyped, so that the linters run without the peers installed. */
export const loadPackage = createRequire(import.meta.url);

export const databaseUrl = process.argv[3];

/** @param {import('node:http').RequestListener} handleRequest */
export function startServer(handleRequest) {
  const server = createServer((request, response) =>
    request.url === '/readyz' ? response.end() : handleRequest(request, response),
  );
  server.keepAliveTimeout = 120_000;
  server.listen({ port: Number(process.argv[2]), host: '127.0.0.1', backlog: 8192 });
}

/**
 * @param {import('node:http').ServerResponse} response
 * @param {number} status
 * @param {string} json in ASCII
 */
export function sendJson(response, status, json) {
  response.writeHead(status, { 'Content-Type': 'application/json', 'Content-Length': json.length });
  response.end(json);
}
