// Times the filter commands that have no peer at each size, to show how they scale.
import assert from 'node:assert/strict';
import { countLines, prepareTempPath, getNamesFile } from '../harness/data.mjs';
import { runInterleaved } from '../harness/measure.mjs';
import { runCommand, timeCommand } from '../harness/processes.mjs';
import { formatCompact, printTable } from '../harness/report.mjs';
import { startRedis } from '../harness/servers.mjs';
import { dibs, settings } from '../harness/settings.mjs';

/**
 * @param {number} size
 * @param {string} redis
 */
async function createImplementations(size, redis) {
  const names = await getNamesFile(size);
  const workFilter = prepareTempPath('work.dibs');

  /**
   * @param {string} name
   * @param {string[]} args
   * @param {string[]} [setupArgs] a filter command that runs first, untimed
   */
  const createStep = (name, args, setupArgs) => ({
    name,
    async run() {
      if (setupArgs) {
        await runCommand([dibs, 'filter', ...setupArgs]);
      }
      const output = prepareTempPath('lines.txt');
      const sample = await timeCommand([dibs, 'filter', ...args], { input: names, output });
      const printsNames = args[0] === 'check' || args[0] === 'uniq';
      const missingCount = (printsNames ? size : 0) - (await countLines(output));
      assert(
        missingCount === 0 || (args[0] === 'uniq' && missingCount === 1),
        `${name} omitted ${missingCount} lines`,
      );
      return sample;
    },
  });

  const [blocked, counting] = ['blocked.dibs', 'counting.dibs'].map(prepareTempPath);
  const steps = [];
  for (const kind of ['blocked', 'classic', 'counting', 'growing']) {
    const items = kind === 'growing' ? '1000' : `${size}`;
    const build = ['build', prepareTempPath(`${kind}.dibs`), '--kind', kind, '--items', items];
    await runCommand([dibs, 'filter', ...build, names]);
    steps.push(
      createStep(`build, ${kind}`, build),
      createStep(`check, ${kind}`, ['check', build[1]]),
    );
  }
  const capacityArgs = ['--items', `${size}`];
  return [
    ...steps,
    createStep('add', ['add', workFilter], ['build', workFilter, ...capacityArgs]),
    createStep('remove', ['remove', workFilter], ['copy', counting, workFilter]),
    createStep('uniq', ['uniq']),
    createStep('merge', ['merge', workFilter, blocked, blocked]),
    createStep('copy to Redis', ['copy', blocked, redis]),
    createStep('add, Redis', ['add', redis], ['build', redis, '--force', ...capacityArgs]),
    createStep('check, Redis', ['check', redis], ['copy', blocked, redis]),
  ];
}

export async function benchmarkOtherFilterCommands() {
  const redis = await startRedis({ singleCore: false });
  const cases = [];
  for (const size of settings.sizes) {
    const results = await runInterleaved(await createImplementations(size, `${redis.url}/filter`));
    cases.push({ label: `${formatCompact(size)} keys`, results });
  }
  printTable({
    title: 'Other filter commands',
    methodology:
      'Builds are given `--items`; the growing filter starts from 1,000 keys. Every key that is ' +
      'checked is present, and so is printed.',
    keys: ['seconds', 'memory'],
    cases,
    hasPeers: false,
  });
}
