// Commands are killed in the middle of each kind of write, and at random times.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { waitForExit } from '../support/dibs.mjs';
import { FaultPlan, INJECTION_POINT_COUNT, pickInjectionPoints, random } from './faults.mjs';
import { recordBaseline, writingJobs } from './jobs.mjs';

// A kill during LeakSanitizer's scan at exit makes it write a report of its own failure.
const withoutLeakScan = { LSAN_OPTIONS: 'detect_leaks=0' };

for (const [title, job] of Object.entries(writingJobs)) {
  test(`a kill during ${title} leaves all of it or none`, async (t) => {
    const { startJob, assertOutcome, milliseconds } = await recordBaseline(job);
    const plan = new FaultPlan();
    await waitForExit(startJob(plan.watch('kill').env));
    let kills = 0;
    for (const call of pickInjectionPoints(plan.calls)) {
      const result = await waitForExit(startJob(plan.arm('kill', call).env));
      await assertOutcome(result, `call ${call}`);
      kills += result.signal === 'SIGKILL';
    }
    assert.ok(kills > 0);
    for (let longest = milliseconds; kills <= INJECTION_POINT_COUNT; ) {
      const child = startJob(withoutLeakScan);
      const delay = random(longest);
      const timer = setTimeout(() => child.kill('SIGKILL'), delay);
      const result = await waitForExit(child);
      clearTimeout(timer);
      await assertOutcome(result, `${delay} ms`);
      if (result.signal) kills++;
      else longest = delay;
    }
    t.diagnostic(`${kills} kills`);
  });
}
