// A common design: Express, one MurmurHash3 and one bit of a Redis bitmap. It has false positives.
import { databaseUrl, loadPackage, startServer } from './common.mjs';

const murmur = loadPackage('murmurhash3js');
const redis = await loadPackage('redis').createClient({ url: databaseUrl }).connect();
const app = loadPackage('express')().disable('etag').disable('x-powered-by');

/**
 * @param {{query: {name: string}}} request
 * @param {{json: (body: object) => void}} response
 */
async function handleCheck({ query: { name } }, response) {
  const taken = await redis.getBit('bitmap', murmur.x86.hash32(name.toLowerCase()));
  response.json({ name, available: !taken });
}

startServer(app.get('/v1/check', handleCheck));
