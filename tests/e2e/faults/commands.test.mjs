// Commands meet a failing disk, or run out of memory or descriptors: once, or from then on.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { assertError, runDibs, waitForExit, createTempDirectory } from '../support/dibs.mjs';
import { FaultPlan, pickInjectionPoints, random } from './faults.mjs';
import { readingJobs, recordBaseline, writingJobs } from './jobs.mjs';

const faults = ['full disk', 'write', 'sync', 'read', 'memory', 'descriptors'];

for (const [title, job] of Object.entries({ ...writingJobs, ...readingJobs })) {
  test(`${title} gives the right result or an error`, async (t) => {
    const { startJob, assertOutcome } = await recordBaseline(job);
    const plan = new FaultPlan();
    for (const fault of job.faults ?? faults) {
      await t.test(fault, async () => {
        await waitForExit(startJob(plan.watch(fault).env));
        assert.ok(plan.calls > 0, 'the job makes no call that this fault applies to');
        for (const call of pickInjectionPoints(plan.calls)) {
          const last = random(2) === 1 ? call : undefined;
          const result = await waitForExit(startJob(plan.arm(fault, call, last).env));
          assert.ok(plan.calls >= call, `call ${call} was never made, so no fault was injected`);
          await assertOutcome(result, `call ${call}${last ? '' : ' on'}`);
        }
      });
    }
    if (title in writingJobs) {
      assertError(await waitForExit(startJob(plan.arm('sync').env)), /Input\/output error|I\/O error/);
      assertError(await waitForExit(startJob(plan.arm('full disk').env)), /No space left|disk is full/);
    }
  });
}

test('a lack of memory is never blamed on a sound PostgreSQL URL', async () => {
  const args = ['check', 'anyone', '--db', `postgres://kim:sesame@/app?host=${createTempDirectory()}`];
  const plan = new FaultPlan();
  assertError(await runDibs(args, { env: plan.watch('memory').env }), /No such file/);
  assert.ok(plan.calls > 0);
  for (let call = plan.calls; call > 0; call--) {
    const result = await runDibs(args, { env: plan.arm('memory', call, call).env });
    assertError(result, /out of memory|^dibs: PostgreSQL: /);
  }
});
