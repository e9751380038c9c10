// An exact check from Node's http module and a Redis set. The client pipelines automatically.
import { databaseUrl, loadPackage, sendJson, startServer } from './common.mjs';

const redis = await loadPackage('redis').createClient({ url: databaseUrl }).connect();

startServer(async ({ url = '' }, response) => {
  const name = decodeURIComponent(url.slice('/v1/check?name='.length));
  const taken = await redis.sendCommand(['SISMEMBER', 'names', name.toLowerCase()]);
  sendJson(response, 200, JSON.stringify({ name, available: !taken }));
});
