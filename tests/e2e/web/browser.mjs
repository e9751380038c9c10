// Launches Chromium once per test file, and provides helpers for the name field.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

/** Returns `testInBrowser(title, url, body)`, which runs `body(page)` as a subtest in a fresh page. */
export async function launchBrowser(t) {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((directory) => [join(directory, 'chromium'), join(directory, 'chromium-browser')])
    .find(existsSync);
  assert.ok(executablePath, 'chromium is not on the PATH');
  const browser = await chromium.launch({ executablePath });
  t.after(() => browser.close());

  return (title, url, body) =>
    t.test(title, async () => {
      const page = await browser.newPage();
      const pageErrors = [];
      page.on('pageerror', (error) => pageErrors.push(error.message));
      await page.exposeFunction('reportViolation', (directive) => pageErrors.push(directive));
      await page.addInitScript(() => {
        addEventListener('securitypolicyviolation', (event) => {
          window.reportViolation(`Content-Security-Policy violation: ${event.violatedDirective}`);
        });
      });
      try {
        await page.goto(url);
        await body(page);
        assert.deepEqual(pageErrors, []);
      } finally {
        await page.close();
      }
    });
}

/** Waits for the name field to reach `state`, and returns its message. */
export function waitForFieldState(page, state) {
  return page.locator(`dibs-name[data-state=${state}] [part=message]`).textContent();
}

export function typeName(page, name) {
  return page.locator('dibs-name input').fill(name);
}

/** Waits for the element to have keyboard focus. */
export function waitForFocus(page, selector) {
  return page.locator(`${selector}:focus`).waitFor();
}
