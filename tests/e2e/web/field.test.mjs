// <dibs-name> in a cross-origin form with a strict Content-Security-Policy.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';

import { waitForFieldState, waitForFocus, launchBrowser, typeName } from './browser.mjs';
import { startSite } from './site.mjs';

/** Serves a form that uses the dibs server at `?dibs=`, and returns the form's origin. */
async function startCrossOriginSite(t) {
  const server = createServer((request, response) => {
    const { dibs, load = '' } = Object.fromEntries(new URL(request.url, 'http://127.0.0.1').searchParams);
    if (!dibs) return response.end('Joined');
    response.writeHead(200, {
      'Content-Type': 'text/html',
      'Content-Security-Policy':
        `default-src 'none'; script-src ${dibs}; connect-src ${dibs}; ` +
        "require-trusted-types-for 'script'",
    });
    response.end(`<!doctype html><script src="${dibs}/dibs.js" ${load}></script>
      <form action="/join"><fieldset>
        <dibs-name id="handle" name="handle" required><input name="handle"></dibs-name>
        <label for="handle">Handle</label>
        <button name="plan" value="free">Join</button> <button type="reset">Clear</button>
      </fieldset></form>`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

const isFormValid = (page) => page.evaluate(() => document.forms[0].checkValidity());
const getFormFields = (page) => page.evaluate(() => [...new FormData(document.forms[0])]);
const setProperties = (page, properties) =>
  page.locator('dibs-name').evaluate((field, values) => void Object.assign(field, values), properties);
const setAttribute = (page, ...pair) =>
  page.locator('dibs-name').evaluate((field, [key, value]) => field.setAttribute(key, value), pair);

test('the name field on a cross-origin page', async (t) => {
  const testInBrowser = await launchBrowser(t);
  const origin = await startCrossOriginSite(t);
  const site = await startSite(t, ['--cors-origin', origin]);
  const url = `${origin}/?dibs=${site.url}`;

  await testInBrowser('the field is labelled, validates and submits like an input', url, async (page) => {
    assert.equal(await isFormValid(page), false);
    await page.click('label');
    await waitForFocus(page, 'dibs-name');
    await page.getByRole('textbox', { name: 'Handle' }).fill('batman');
    await waitForFieldState(page, 'taken');
    assert.equal(await isFormValid(page), false);
    await typeName(page, ' robin.hood ');
    await waitForFieldState(page, 'available');
    await page.keyboard.press('Enter');
    await page.waitForURL(`${origin}/join?handle=robin.hood&plan=free`);
  });

  await testInBrowser('the field is reset and disabled with its form', url, async (page) => {
    await setAttribute(page, 'value', 'batman');
    await waitForFieldState(page, 'taken');
    await typeName(page, 'robin.hood');
    await page.getByRole('button', { name: 'Clear' }).click();
    assert.equal(await page.inputValue('dibs-name input'), 'batman');
    await page.evaluate(() => (document.querySelector('fieldset').disabled = true));
    assert.equal(await page.isDisabled('dibs-name input'), true);
    assert.deepEqual(await getFormFields(page), []);
  });

  await testInBrowser('setting name, required or disabled as a property takes effect', url, async (page) => {
    await setProperties(page, { name: 'login', required: false });
    assert.deepEqual(await getFormFields(page), [['login', '']]);
    assert.equal(await isFormValid(page), true);
    await setProperties(page, { disabled: true });
    assert.equal(await page.isDisabled('dibs-name input'), true);
  });

  await testInBrowser('custom properties and ::part rules style the field', url, async (page) => {
    await page.evaluate(() => {
      const sheet = new CSSStyleSheet();
      sheet.replaceSync('form { --dibs-radius: 13px } ::part(box) { border-width: 3px }');
      document.adoptedStyleSheets = [sheet];
    });
    const style = await page.locator('[part=box]').evaluate((box) => {
      const { borderRadius, borderWidth, display } = getComputedStyle(box);
      return [borderRadius, borderWidth, display];
    });
    assert.deepEqual(style, ['13px', '3px', 'flex']);
  });

  await testInBrowser('the endpoint attribute works with or without /v1/check', url, async (page) => {
    for (const pathSuffix of ['', '/', '/v1/check']) {
      await setAttribute(page, 'endpoint', `${site.url}/names${pathSuffix}`);
      const request = page.waitForRequest(`${site.url}/names/v1/check?name=a%26b&suggest=3`);
      await typeName(page, 'a&b');
      await request;
    }
  });

  await testInBrowser('a stale reply does not overwrite a newer verdict', url, async (page) => {
    // The promise from check() resolves once the field has processed the stale reply.
    const interceptedRoute = new Promise((resolve) => page.route('**/v1/check?name=batman&*', resolve, { times: 1 }));
    await page.locator('dibs-name').evaluate((field) => {
      field.value = 'batman';
      window.lateCheck = field.check();
    });
    const route = await interceptedRoute;
    await typeName(page, 'batmanual');
    await waitForFieldState(page, 'available');
    await route.continue();
    await page.evaluate(() => window.lateCheck);
    assert.equal(await page.getAttribute('dibs-name', 'data-state'), 'available');
    assert.equal(await isFormValid(page), true);
  });

  await testInBrowser('a failed check shows the unknown state and leaves the form valid', url, async (page) => {
    const headers = { 'Access-Control-Allow-Origin': origin };
    const failures = [
      (route) => route.fulfill({ headers, status: 429, json: { verdict: 'available' } }),
      (route) => route.fulfill({ headers, status: 503, json: {} }),
      (route) => route.fulfill({ headers, body: '<h1>Proxy error page</h1>' }),
      (route) => route.fulfill({ headers, json: {} }),
      (route) => route.abort(),
    ];
    for (const injectFailure of failures) {
      await page.route('**/v1/check?*', injectFailure);
      await typeName(page, 'batman');
      assert.match(await waitForFieldState(page, 'unknown'), /^Could not check/);
      assert.equal(await isFormValid(page), true);
    }
  });

  await testInBrowser('the value and focus of the fallback input are kept when the script loads', 'about:blank', async (page) => {
    const interceptedRoute = new Promise((resolve) => page.route('**/dibs.js', resolve));
    await page.goto(`${url}&load=defer`, { waitUntil: 'commit' });
    await typeName(page, 'batman');
    await (await interceptedRoute).continue();
    await waitForFieldState(page, 'taken');
    await waitForFocus(page, 'dibs-name');
    assert.deepEqual(await getFormFields(page), [['handle', 'batman']]);
  });

  await testInBrowser('typing replaces a value that was set before the script loaded', 'about:blank', async (page) => {
    const interceptedRoute = new Promise((resolve) => page.route('**/dibs.js', resolve));
    await page.goto(`${url}&load=defer`, { waitUntil: 'commit' });
    await setProperties(page, { value: 'batman' });
    await (await interceptedRoute).continue();
    await waitForFieldState(page, 'taken');
    await typeName(page, 'robin.hood');
    assert.deepEqual(await getFormFields(page), [['handle', 'robin.hood']]);
  });

  const unlistedOriginUrl = url.replace(origin, await startCrossOriginSite(t));
  await testInBrowser('an origin not listed in --cors-origin gets the unknown state', unlistedOriginUrl, async (page) => {
    await typeName(page, 'batman');
    assert.match(await waitForFieldState(page, 'unknown'), /^Could not check/);
  });
});
