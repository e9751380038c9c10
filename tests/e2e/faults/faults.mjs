// Configures the faults that shim.c injects, and picks the injection points.
import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';

import { createTempFile, program } from '../support/dibs.mjs';

/** The number of injection points per job and fault. */
export const INJECTION_POINT_COUNT = Number(process.env.DIBS_INJECTION_POINTS ?? 4);

const FAULTS = ['none', 'kill', 'full disk', 'write', 'sync', 'read', 'memory', 'descriptors'];
const FIELDS = ['fault', 'first', 'last', 'calls', 'clockShift'];

export class FaultPlan {
  path = createTempFile(Buffer.alloc(8 * FIELDS.length));

  /** The environment of the process under test. libpq's Kerberos library crashes if an allocation fails. */
  env = { LD_PRELOAD: join(dirname(program), 'tests/fault-shim.so'), FAULT_PLAN: this.path, PGGSSENCMODE: 'disable' };

  #set(values) {
    const file = openSync(this.path, 'r+');
    for (const [field, value] of Object.entries(values)) {
      writeSync(file, BigInt64Array.of(BigInt(value)), 0, 8, 8 * FIELDS.indexOf(field));
    }
    closeSync(file);
  }

  /** Counting from now, the calls `first` to `last` that the fault applies to will fail. */
  arm(fault, first = 1, last = Number.MAX_SAFE_INTEGER) {
    this.#set({ first, last, calls: 0, fault: FAULTS.indexOf(fault) });
    return this;
  }

  /** Only counts the calls. */
  watch(fault) {
    return this.arm(fault, 0, 0);
  }

  disarm() {
    this.#set({ fault: 0 });
  }

  get calls() {
    return Number(readFileSync(this.path).readBigInt64LE(8 * FIELDS.indexOf('calls')));
  }

  shiftClock(seconds) {
    this.#set({ clockShift: seconds });
  }
}

let state = Number(process.env.DIBS_TEST_SEED ?? 1);

/** An integer from 1 to `max`. To search further, set DIBS_TEST_SEED. */
export function random(max) {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return 1 + Math.floor((state / 2 ** 32) * max);
}

/** Different numbers from 1 to `total`, one from each equal interval. */
export function pickInjectionPoints(total) {
  const count = Math.min(INJECTION_POINT_COUNT, total);
  const edge = (index) => Math.floor((index * total) / count);
  return Array.from({ length: count }, (_, i) => edge(i) + random(edge(i + 1) - edge(i)));
}

/** Valid names, no two of them alike. */
export function numbered(stem, count) {
  return Array.from({ length: count }, (_, index) => `${stem}${index}`);
}
