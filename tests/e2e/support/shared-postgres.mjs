// Starts or stops the PostgreSQL server that a CTest run shares: `node THIS start|stop FILE`.
// FILE has two lines: the server's URL and its directory.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { Postgres } from './postgres.mjs';

const [action, file] = process.argv.slice(2);

// `ctest --repeat` runs `start` several times before the first `stop`.
if (existsSync(file)) {
  const [url, directory] = readFileSync(file, 'utf8').split('\n');
  rmSync(file);
  new Postgres({ url, directory }).destroy();
}
if (action === 'start') {
  const { url, directory } = await Postgres.create(process.ppid);
  writeFileSync(file, `${url}\n${directory}\n`, { mode: 0o600 });
}
