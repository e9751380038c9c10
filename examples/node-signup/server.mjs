// Serves POST /signup {name, email}. Set DATABASE_URL, DIBS_URL, DIBS_TOKEN and optionally PORT.
import { createServer } from 'node:http';
import pg from 'pg';
import { createDibsClient, schema, signUp } from './signup.mjs';

const { DATABASE_URL, DIBS_URL = 'http://127.0.0.1:8080', DIBS_TOKEN = '', PORT } = process.env;
const MAX_BODY_LENGTH = 4096;

const database = new pg.Pool({ connectionString: DATABASE_URL }).on('error', console.error);
const dibs = createDibsClient(DIBS_URL, DIBS_TOKEN);
await database.query(schema);

/** @param {import('node:http').IncomingMessage} request */
async function readForm(request) {
  let text = '';
  for await (const chunk of request.setEncoding('utf8')) {
    text = (text + chunk).slice(0, MAX_BODY_LENGTH);
  }
  try {
    const { name, email } = JSON.parse(text);
    return typeof name === 'string' && typeof email === 'string' ? { name, email } : undefined;
  } catch {
    return undefined;
  }
}

/** @param {import('node:http').IncomingMessage} request */
async function handleRequest(request) {
  if (request.method !== 'POST' || request.url !== '/signup') {
    return { status: 404, body: { detail: 'Not found. The only route is POST /signup.' } };
  }
  const form = await readForm(request);
  if (!form) return { status: 400, body: { detail: 'Send {"name", "email"} as JSON.' } };
  return signUp(database, dibs, form);
}

const server = createServer(async (request, response) => {
  const { status, body } = await handleRequest(request).catch((error) => {
    console.error(error);
    return { status: 503, body: { detail: 'Please try again.' } };
  });
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
});

server.listen(Number(PORT ?? 3000), '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`listening on http://127.0.0.1:${port}`);
});
process.on('SIGTERM', () => server.close(() => database.end()));
