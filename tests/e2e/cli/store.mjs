// Creates a store for one test, with functions that run commands on it.
import { runDibs, parseJsonLines, createStoreLocation, runExpectingSuccess } from '../support/dibs.mjs';

/** Returns the functions for a location at which no store exists yet. */
export async function createAbsentStore(t) {
  const db = await createStoreLocation(t);
  const run = (...args) => runDibs(['--db', db, ...args]);
  const runOk = (...args) => runExpectingSuccess(['--db', db, ...args]);
  return {
    db,
    run,
    runOk,
    runWithInput: (input, ...args) => runDibs(['--db', db, ...args], { input }),
    runJson: async (...args) => parseJsonLines(await run('--json', ...args))[0],
    getStatusAndOutput: async (...args) => {
      const { status, stdout } = await run(...args);
      return [status, stdout];
    },
    getVerdicts: async (...args) => (await run('check', ...args)).lines.map((line) => line.split('\t')[1]),
    /** Returns an object that maps each owned name to its owner. */
    getOwners: async () => {
      const records = parseJsonLines(await runOk('export')).filter((entry) => entry.state === 'owned');
      return Object.fromEntries(records.map(({ name, owner }) => [name, owner]));
    },
  };
}

/** Creates a store in which owners 1, 2 and so on have `names`. */
export async function createStore(t, ...names) {
  const store = await createAbsentStore(t);
  await store.runOk('init');
  for (const [index, name] of names.entries()) {
    await store.runOk('claim', name, '--owner', `${index + 1}`);
  }
  return store;
}
