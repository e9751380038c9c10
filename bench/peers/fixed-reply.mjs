// The upper bound for Node's http module: no query parsing and no lookup.
import { sendJson, startServer } from './common.mjs';

startServer((_request, response) => sendJson(response, 200, '{"available":true}'));
