// A conventional claim: a prepared INSERT against a unique index, from a pool.
import { databaseUrl, loadPackage, sendJson, startServer } from './common.mjs';

const { Pool } = loadPackage('pg');
const pool = new Pool({ connectionString: databaseUrl, max: 32, idleTimeoutMillis: 0 });
const text = 'INSERT INTO users (owner, name) VALUES ($1, $2) ON CONFLICT DO NOTHING';

startServer((request, response) => {
  let body = '';
  request.on('data', (chunk) => (body += chunk));
  request.on('end', async () => {
    const owner = request.url?.slice('/v1/owners/'.length);
    const { name } = JSON.parse(body);
    const { rowCount } = await pool.query({ name: 'claim', text, values: [owner, name] });
    sendJson(response, rowCount ? 201 : 409, JSON.stringify({ name, owner }));
  });
});
