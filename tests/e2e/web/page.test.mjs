// The sign-up page and the demo's explanation panel, in Chromium.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { waitForFieldState, waitForFocus, launchBrowser, typeName } from './browser.mjs';
import { PASSWORD, signUp, startDemo, startSite } from './site.mjs';

async function fillSignUp(page, name, fullName = 'Test Person') {
  await page.getByRole('textbox', { name: 'Full name' }).fill(fullName);
  await page.getByRole('textbox', { name: 'Email address' }).fill(name);
  await page.fill('#new-password', PASSWORD);
}

async function signIn(page, name, password = PASSWORD) {
  await page.fill('#known-name', name);
  await page.fill('#known-password', password);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

const submitSignUp = (page) => page.getByRole('button', { name: 'Create account' }).click();
const getAlertText = (page) => page.locator('[role=alert]:not(:empty)').textContent();
const waitForAccountCreated = (page, name) => page.getByText(`${name}@dibs.example is yours`).waitFor();

async function testSite(testInBrowser, site) {
  await testInBrowser('sign-up and sign-in with the keyboard alone reach the welcome view', site.url, async (page) => {
    await page.focus('#full-name');
    await page.keyboard.type('Test Person');
    await page.keyboard.press('Tab');
    await page.keyboard.type('Quiet.Heron');
    assert.match(await waitForFieldState(page, 'available'), /available|free/i);
    await page.keyboard.press('Tab');
    await page.keyboard.type(`${PASSWORD}\n`);
    await waitForAccountCreated(page, 'Quiet.Heron');
    assert.equal(await page.textContent('.envelope span'), 'Quiet.Heron@dibs.example');
    await waitForFocus(page, '#known-password');
    await page.keyboard.type(`${PASSWORD}\n`);
    await waitForFocus(page, '#welcome h1');
    assert.equal(await page.title(), 'Welcome, Test Person · Dibs Mail');
    assert.match(await page.textContent('#welcome .lead'), /Quiet\.Heron@dibs\.example/);
  });

  await testInBrowser('a taken name blocks the form, and a clicked suggestion signs up', site.url, async (page) => {
    await fillSignUp(page, 'Batman');
    assert.match(await waitForFieldState(page, 'taken'), /taken/);
    await submitSignUp(page);
    await waitForFocus(page, 'dibs-name');

    const suggestion = page.getByRole('group', { name: 'Free names' }).getByRole('button').first();
    const name = await suggestion.textContent();
    await suggestion.click();
    await waitForFieldState(page, 'available');
    assert.equal(await page.inputValue('dibs-name input'), name);
    await submitSignUp(page);
    await waitForAccountCreated(page, name);
  });

  await testInBrowser('an invalid, reserved or similar name shows a message', site.url, async (page) => {
    const cases = { ab: 'invalid', admin: 'reserved', 'bat.man': 'similar' };
    for (const [name, verdict] of Object.entries(cases)) {
      await typeName(page, name);
      assert.match(await waitForFieldState(page, verdict), /^[A-Z].+ .+\.$/);
      assert.equal(await page.getAttribute('dibs-name input', 'aria-invalid'), 'true');
    }
  });

  await testInBrowser('a name taken just before submission keeps the input and shows suggestions', site.url, async (page) => {
    await fillSignUp(page, 'slowcoach');
    await waitForFieldState(page, 'available');
    assert.equal((await signUp(site, { name: 'SlowCoach' })).status, 201);
    await submitSignUp(page);
    assert.match(await getAlertText(page), /taken/);
    await waitForFieldState(page, 'taken');
    await waitForFocus(page, 'dibs-name');
    assert.equal(await page.locator('[part=suggestion]').count(), 3);
    assert.equal(await page.inputValue('#new-password'), PASSWORD);
  });

  await testInBrowser('sign-up is retried after a 503', site.url, async (page) => {
    const busy = { status: 503, headers: { 'Retry-After': '0' }, json: { detail: 'busy' } };
    await page.route('**/signup', (route) => route.fulfill(busy), { times: 2 });
    await fillSignUp(page, 'patient@dibs.example');
    await submitSignUp(page);
    await waitForAccountCreated(page, 'patient');
  });

  await testInBrowser('sign-in requires the password, and sign-out hides the welcome view', `${site.url}/#signin`, async (page) => {
    await signUp(site, { name: 'Returning' });
    await signIn(page, 'returning', 'not the password');
    assert.match(await getAlertText(page), /do not match/);
    await signIn(page, 'RETURNING@DIBS.example');
    await page.getByRole('link', { name: 'Sign out' }).click();
    await waitForFocus(page, '#signin h1');
    await page.goBack();
    assert.equal(await page.isVisible('#welcome'), false);
  });

  await testInBrowser('HTML in a full name is displayed as text', site.url, async (page) => {
    const fullName = '<img src=x onerror=alert(1)><b>"Bold" & Co</b>';
    await fillSignUp(page, 'markup', fullName);
    await submitSignUp(page);
    await signIn(page, 'markup');
    await waitForFocus(page, '#welcome h1');
    assert.equal(await page.textContent('#welcome h1'), `Welcome, ${fullName}`);
    assert.equal(await page.locator('[data-shows] *').count(), 0);
  });
}

async function testDemo(testInBrowser, demo) {
  await testInBrowser('the demo shows how each answer was reached', demo.url, async (page) => {
    const clickExample = async (name, step) => {
      await page.getByRole('button', { name, exact: true }).click();
      await page.locator('#lookup', { hasText: step }).waitFor();
      return page.textContent('#outcome');
    };
    assert.match(await clickExample('batman', 'found an equal name'), /taken, in [\d,.]+ µs/);
    assert.equal(await page.locator('#bits .probed.set').count(), 8);
    assert.match(await clickExample('A false positive', 'a false positive'), /available/);
    assert.equal(await page.locator('#bits .probed.set').count(), 8);
    await waitForFieldState(page, 'available');
  });

  await testInBrowser('the explanation panel is visible only in the sign-up view', demo.url, async (page) => {
    const getPanelVisibility = () => Promise.all([page.isVisible('#explanation'), page.isVisible('.envelope')]);
    assert.deepEqual(await getPanelVisibility(), [true, false]);
    await page.getByRole('link', { name: 'Sign in' }).click();
    await waitForFocus(page, '#signin h1');
    assert.deepEqual(await getPanelVisibility(), [false, true]);
  });

  await testInBrowser('the page does not overflow a 320-pixel viewport', demo.url, async (page) => {
    await page.setViewportSize({ width: 320, height: 568 });
    await fillSignUp(page, 'superman', 'W'.repeat(100));
    await page.locator('#outcome', { hasText: 'taken' }).waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  });
}

test('the sign-up page', async (t) => {
  const testInBrowser = await launchBrowser(t);
  await testSite(testInBrowser, await startSite(t));
  await testDemo(testInBrowser, await startDemo(t));
});
