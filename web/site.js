// The site's three views: sign up, sign in and welcome.

import { findElement } from './find.js';

/** @typedef {{name: string, full_name: string}} Account */
/** @typedef {{detail: string, verdict?: string}} Problem */

const REQUEST_TIMEOUT_MS = 30_000;
const MAX_ATTEMPTS = 4;

const signUpForm = /** @type {HTMLFormElement} */ (findElement('#signup form'));
const signInForm = /** @type {HTMLFormElement} */ (findElement('#signin form'));
const nameField = /** @type {HTMLElement & {check(): void}} */ (findElement('dibs-name'));
const domain = nameField.getAttribute('suffix') ?? '';

/** @type {Account | undefined} */
let currentAccount;

/** @param {HTMLFormElement} form */
function getFormFields(form) {
  return /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
}

/** @param {string} address */
function stripDomain(address) {
  const hasDomain = address.toLowerCase().endsWith(domain.toLowerCase());
  return hasDomain ? address.slice(0, -domain.length) : address;
}

/**
 * Displays the name and address of `account`, or by default those typed in the sign-up form.
 * @param {Account} [account]
 */
function showAddressee(account) {
  const { name, full_name: fullName } = account ?? getFormFields(signUpForm);
  const texts = { 'full-name': fullName.trim() || 'Your name', address: (name || 'you') + domain };
  for (const [key, text] of Object.entries(texts)) {
    for (const element of document.querySelectorAll(`[data-shows="${key}"]`)) element.textContent = text;
  }
}

/** Shows the view that the URL fragment selects, and returns its heading. */
function showView() {
  if (location.hash !== '#welcome') currentAccount = undefined;
  const activeView = currentAccount ? 'welcome' : /^#(signin|welcome)$/.test(location.hash) ? 'signin' : 'signup';
  for (const view of findElement('.card').querySelectorAll('section')) view.hidden = view.id !== activeView;
  showAddressee(currentAccount);
  const heading = findElement(`#${activeView} h1`);
  document.title = `${heading.textContent} · Dibs Mail`;
  return heading;
}

/** @param {string} view */
function navigateTo(view) {
  history.pushState(null, '', `#${view}`);
  showView().focus();
}

/**
 * Posts `fields`, and retries after a 503 for up to MAX_ATTEMPTS attempts.
 * @param {string} url
 * @param {Record<string, string>} fields
 * @returns {Promise<{account: Account} | {problem: Problem}>}
 */
async function postJson(url, fields) {
  try {
    for (let attempt = 1; ; attempt++) {
      const reply = await fetch(url, {
        method: 'POST',
        headers: { 'Content-Type': 'application/json' },
        body: JSON.stringify(fields),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      const body = await reply.json();
      if (reply.ok) return { account: body };
      if (reply.status === 429) {
        return { problem: { detail: 'Too many attempts. Wait a moment, then try again.' } };
      }
      if (reply.status !== 503 || attempt === MAX_ATTEMPTS) return { problem: body };
      // Jitter keeps clients from retrying simultaneously.
      const seconds = Number(reply.headers.get('Retry-After')) + Math.random();
      await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    }
  } catch {
    return { problem: { detail: 'No answer from the server. Check your connection and try again.' } };
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {(account: Account) => void} onSuccess
 */
function addSubmitHandler(form, onSuccess) {
  const button = findElement('.primary', form);
  const alert = findElement('.alert', form);
  form.addEventListener('input', () => alert.replaceChildren());
  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    // aria-disabled, unlike the disabled attribute, keeps the keyboard focus.
    if (button.ariaDisabled === 'true') return;
    button.ariaDisabled = 'true';
    clearMessages();
    const fields = getFormFields(form);
    const result = await postJson(form.action, { ...fields, name: stripDomain(fields.name.trim()) });
    button.ariaDisabled = 'false';
    if ('account' in result) {
      form.reset();
      onSuccess(result.account);
      return;
    }
    const { detail, verdict } = result.problem;
    alert.textContent = detail;
    if (verdict) {
      nameField.check();
      nameField.focus();
    }
  });
}

function clearMessages() {
  for (const message of document.querySelectorAll('form :is(.alert, .notice)')) {
    message.replaceChildren();
  }
}

/** @param {HTMLFormElement} form */
function addPasswordToggle(form) {
  const input = /** @type {HTMLInputElement} */ (findElement('.password-field input', form));
  const button = findElement('.password-field button', form);
  /** @param {boolean} isVisible */
  const setVisible = (isVisible) => {
    input.type = isVisible ? 'text' : 'password';
    button.textContent = isVisible ? 'Hide' : 'Show';
    button.ariaLabel = `${button.textContent} password`;
  };
  button.addEventListener('click', () => setVisible(input.type === 'password'));
  form.addEventListener('submit', () => setVisible(false));
}

addSubmitHandler(signUpForm, (account) => {
  const address = account.name + domain;
  navigateTo('signin');
  showAddressee(account);
  /** @type {HTMLInputElement} */ (findElement('#known-name')).value = address;
  findElement('.notice').textContent = `${address} is yours. Sign in to open your mailbox.`;
  findElement('#known-password').focus();
});

addSubmitHandler(signInForm, (account) => {
  currentAccount = account;
  navigateTo('welcome');
});

[signUpForm, signInForm].forEach(addPasswordToggle);
signUpForm.addEventListener('input', () => showAddressee());
window.addEventListener('hashchange', () => {
  clearMessages();
  showView().focus();
});
showView();
