// <dibs-name>: a form field that checks whether a username is available as the user types.
// It builds no markup from strings and adds no <style>, so it runs under a strict CSP.

/**
 * @typedef {object} NameAnswer The reply to GET /v1/check.
 * @property {string} verdict
 * @property {string} message
 * @property {string[]} [suggestions]
 */

/** @typedef {{state: string, name: string, answer?: NameAnswer}} NameCheck */

(() => {
  'use strict';
  if (customElements.get('dibs-name')) return;

  const DEBOUNCE_MS = 180;
  const REQUEST_TIMEOUT_MS = 5000;
  const REJECTING_VERDICTS = ['invalid', 'reserved', 'taken', 'similar'];
  /** @type {Record<string, string>} */
  const STATE_MESSAGES = { checking: 'Checking…', unknown: 'Could not check this name. You can continue.' };

  const script = /** @type {HTMLScriptElement | null} */ (document.currentScript);
  const defaultEndpoint = script?.src ? new URL('.', script.src).href : '/';

  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host {
      display: block;
      --line: var(--dibs-border, color-mix(in srgb, currentColor 50%, transparent));
      --accent: var(--dibs-accent, light-dark(#2445c7, #9db2ff));
      --good: var(--dibs-good, light-dark(#136c3c, #6fd69b));
      --bad: var(--dibs-bad, light-dark(#b3261e, #ff9d94));
    }
    :host([hidden]), [hidden] { display: none !important; }
    :host(:disabled) { opacity: .6; }
    [part=box] {
      display: flex; align-items: center; cursor: text;
      border: 1px solid var(--line); border-radius: var(--dibs-radius, .4em);
      background: var(--dibs-background, transparent);
    }
    [part=box]:focus-within { outline: 2px solid var(--accent); outline-offset: -1px; }
    [part=box]:has([aria-invalid=true]) { border-color: var(--bad); outline-color: var(--bad); }
    input {
      flex: 1; width: 0; padding: var(--dibs-padding, .55em .7em);
      border: 0; outline: 0; background: none; color: inherit; font: inherit;
    }
    [part=suffix] { padding-inline-end: .8em; opacity: .75; white-space: nowrap; }
    [part=message] { min-height: 1lh; margin: .45em 0 0; font-size: .875em; }
    :host([data-state=available]) [part=message] { color: var(--good); }
    [part=box]:has([aria-invalid=true]) + [part=message] { color: var(--bad); }
    [part=suggestions] { display: flex; flex-wrap: wrap; gap: .4em; margin: .5em 0; }
    button {
      padding: .4em .85em; border: 1px solid var(--line); border-radius: 2em; cursor: pointer;
      background: none; color: var(--accent); font: inherit; font-size: .875em;
      overflow-wrap: anywhere;
    }
    button:hover { border-color: var(--accent); }
    button:focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
  `);

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Tag} tag
   * @param {string} part
   * @param {Record<string, string>} attributes
   */
  function createPart(tag, part, attributes = {}) {
    const element = document.createElement(tag);
    for (const [key, value] of Object.entries({ part, ...attributes })) {
      element.setAttribute(key, value);
    }
    return element;
  }

  /**
   * Returns undefined if the request fails or the reply has no valid verdict.
   * @param {string} endpoint The server's URL, with or without the route.
   * @param {Record<string, string>} query
   * @returns {Promise<NameAnswer | undefined>}
   */
  async function fetchAnswer(endpoint, query) {
    try {
      const url = new URL(endpoint, document.baseURI);
      url.pathname = url.pathname.replace(/(\/v1\/check)?\/?$/, '/v1/check');
      url.search = new URLSearchParams(query).toString();
      const reply = await fetch(url, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
      const answer = await reply.json();
      return reply.ok && ['available', ...REJECTING_VERDICTS].includes(answer.verdict) ? answer : undefined;
    } catch {
      return undefined;
    }
  }

  class NameField extends HTMLElement {
    static formAssociated = true;
    static observedAttributes = ['value', 'required', 'placeholder', 'suffix', 'aria-label'];

    #internals = this.attachInternals();
    #input = createPart('input', 'input', {
      autocomplete: 'username',
      autocapitalize: 'none',
      autocorrect: 'off',
      spellcheck: 'false',
      'aria-describedby': 'suffix message',
    });
    #suffix = createPart('span', 'suffix', { id: 'suffix' });
    #message = createPart('p', 'message', { id: 'message', role: 'status' });
    #suggestions = createPart('div', 'suggestions', { role: 'group', 'aria-label': 'Free names' });
    #state = 'empty';
    #timer = 0;
    /** Incremented on each edit and request. A reply for an older revision is discarded. */
    #revision = 0;

    constructor() {
      super();
      const box = createPart('div', 'box');
      box.append(this.#input, this.#suffix);
      const root = this.attachShadow({ mode: 'open', delegatesFocus: true });
      root.adoptedStyleSheets = [sheet];
      root.append(box, this.#message, this.#suggestions);

      this.#input.addEventListener('input', () => this.#handleEdit());
      this.#input.addEventListener('change', () => this.#emitEvent('change'));
      this.#input.addEventListener('focus', () => this.#copyLabel());
      this.#input.addEventListener('keydown', (event) => {
        if (event.key === 'Enter' && !event.isComposing) this.#submitForm();
      });
    }

    /** The name as it is checked and submitted: trimmed, and without a typed suffix. */
    get value() {
      const text = this.#input.value.trim();
      const suffix = this.getAttribute('suffix')?.toLowerCase();
      return suffix && text.toLowerCase().endsWith(suffix) ? text.slice(0, -suffix.length) : text;
    }

    set value(name) {
      this.#input.value = name;
      this.#handleEdit();
    }

    get state() {
      return this.#state;
    }

    get name() {
      return this.getAttribute('name') ?? '';
    }

    set name(name) {
      this.setAttribute('name', name);
    }

    get required() {
      return this.hasAttribute('required');
    }

    set required(required) {
      this.toggleAttribute('required', Boolean(required));
    }

    get disabled() {
      return this.hasAttribute('disabled');
    }

    set disabled(disabled) {
      this.toggleAttribute('disabled', Boolean(disabled));
    }

    get form() {
      return this.#internals.form;
    }

    get validity() {
      return this.#internals.validity;
    }

    get validationMessage() {
      return this.#internals.validationMessage;
    }

    checkValidity() {
      return this.#internals.checkValidity();
    }

    reportValidity() {
      return this.#internals.reportValidity();
    }

    /** Checks immediately, for example after the server rejected a name that appeared available. */
    async check() {
      clearTimeout(this.#timer);
      const revision = ++this.#revision;
      if (!this.value) return;
      const answer = await fetchAnswer(this.getAttribute('endpoint') || defaultEndpoint, {
        name: this.value,
        suggest: this.getAttribute('suggestions') ?? '3',
      });
      if (revision === this.#revision) this.#setState(answer?.verdict ?? 'unknown', answer);
    }

    connectedCallback() {
      // Properties assigned before the element was upgraded would shadow these accessors.
      for (const key of ['value', 'name', 'required', 'disabled']) {
        if (!Object.hasOwn(this, key)) continue;
        const initialValue = Reflect.get(this, key);
        Reflect.deleteProperty(this, key);
        Reflect.set(this, key, initialValue);
      }
      this.#syncWithDocument();
      // The field's content, and a label that follows it, may not have been parsed yet.
      document.addEventListener('DOMContentLoaded', () => this.#syncWithDocument(), { once: true });
    }

    disconnectedCallback() {
      clearTimeout(this.#timer);
    }

    attributeChangedCallback() {
      this.#input.defaultValue = this.getAttribute('value') ?? '';
      this.#input.required = this.required;
      this.#input.placeholder = this.getAttribute('placeholder') ?? '';
      this.#suffix.textContent = this.getAttribute('suffix');
      if (this.isConnected) {
        this.#copyLabel();
        this.#handleEdit();
      }
    }

    formResetCallback() {
      this.value = this.#input.defaultValue;
    }

    /** @param {string} name */
    formStateRestoreCallback(name) {
      this.value = name;
    }

    /** @param {boolean} disabled */
    formDisabledCallback(disabled) {
      this.#input.disabled = disabled;
      this.#suggestions.inert = disabled;
    }

    /** Copies the label, and replaces the fallback <input>, keeping its value and focus. */
    #syncWithDocument() {
      const fallbackInput = this.querySelector('input');
      if (fallbackInput?.value) this.#input.value = fallbackInput.value;
      if (fallbackInput && fallbackInput === document.activeElement) this.#input.focus();
      fallbackInput?.remove();
      this.#copyLabel();
      this.#handleEdit();
    }

    /** A <label> does not apply to the input in the shadow tree, so its text is copied. */
    #copyLabel() {
      const label = [...this.#internals.labels].map((node) => node.textContent).join(' ');
      this.#input.ariaLabel = this.ariaLabel || label.trim() || 'Username';
    }

    #handleEdit() {
      clearTimeout(this.#timer);
      this.#revision++;
      this.#timer = window.setTimeout(() => this.check(), DEBOUNCE_MS);
      this.#internals.setFormValue(this.value);
      this.#setState(this.value ? 'checking' : 'empty');
    }

    /**
     * @param {string} state
     * @param {NameAnswer} [answer]
     */
    #setState(state, answer) {
      const isRejected = REJECTING_VERDICTS.includes(state);
      const message = answer?.message ?? STATE_MESSAGES[state] ?? '';
      this.#state = state;
      this.dataset.state = state;
      this.#input.ariaInvalid = String(isRejected);
      // Announce verdicts to screen readers, but not "Checking…" after every keystroke.
      this.#message.ariaLive = state === 'checking' ? 'off' : 'polite';
      this.#message.textContent = message;
      this.#showSuggestions((isRejected && answer?.suggestions) || []);

      const valueMissing = state === 'empty' && this.#input.required;
      const validationMessage = valueMissing ? 'Choose a name.' : message;
      this.#internals.setValidity({ valueMissing, customError: isRejected }, validationMessage, this.#input);

      /** @type {NameCheck} */
      const detail = { state, name: this.value, answer };
      this.dispatchEvent(new CustomEvent('dibs-check', { bubbles: true, detail }));
    }

    /** @param {string[]} names */
    #showSuggestions(names) {
      const buttons = names.map((name) => {
        const button = createPart('button', 'suggestion', { type: 'button' });
        button.textContent = name;
        button.addEventListener('click', () => {
          this.#input.focus();
          this.value = name;
          this.#emitEvent('input');
          this.#emitEvent('change');
          this.check();
        });
        return button;
      });
      this.#suggestions.replaceChildren(...buttons);
      this.#suggestions.hidden = names.length === 0;
    }

    /** @param {string} type */
    #emitEvent(type) {
      this.dispatchEvent(new Event(type, { bubbles: true }));
    }

    /** Implements implicit submission: Enter clicks the form's default button. */
    #submitForm() {
      const controls = /** @type {HTMLButtonElement[]} */ ([...(this.form?.elements ?? [])]);
      const button = controls.find((control) => control.type === 'submit');
      if (button) button.click();
      else this.form?.requestSubmit();
    }
  }

  customElements.define('dibs-name', NameField);
})();
