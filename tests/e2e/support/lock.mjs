// Holds a store's write lock from another process.
import { spawn } from 'node:child_process';
import { once } from 'node:events';

import { waitUntil } from './server.mjs';

const WRITER_LOCK_KEY = '1684628083, 1';

/** Returns a function that unlocks. On PostgreSQL, the `mode` ACCESS EXCLUSIVE also blocks reads. */
export async function lockStore(t, db, mode = 'EXCLUSIVE') {
  const lockAllTables = `DO $$ DECLARE name text; BEGIN
    PERFORM pg_advisory_xact_lock(${WRITER_LOCK_KEY});
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'dibs' ORDER BY 1 LOOP
      EXECUTE format('LOCK TABLE dibs.%I IN ${mode} MODE', name);
    END LOOP; END $$;`;
  const [shell, lock] = db.startsWith('postgres')
    ? [spawn('psql', ['-qAtX', db]), `BEGIN; ${lockAllTables}`]
    : [spawn('sqlite3', ['-cmd', '.timeout 60000', db]), 'BEGIN IMMEDIATE;'];
  t.after(() => shell.kill());
  shell.stdin.write(`${lock}\nSELECT 1;\n`);
  await waitUntil(() => shell.stdout.read()?.includes('1'));
  return () => once(shell.stdin.end('ROLLBACK;\n') && shell, 'exit');
}
