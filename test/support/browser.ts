import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Transaction } from '@stellar/stellar-sdk/base';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { expect } from 'vitest';
import { missing } from './needs.ts';

const CHROMIUM =
  process.env.CHROMIUM_PATH ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
    .find((path) => existsSync(path));

export const missingChromium = () => missing('Chromium, on PATH or in CHROMIUM_PATH', CHROMIUM !== undefined);

export const PHONE = { width: 390, height: 844 };
export const DESK = { width: 1280, height: 860 };

export const launchBrowser = () =>
  chromium.launch({
    executablePath: CHROMIUM,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND',
    ],
  });

/**
 * One person's browser. `replies` gathers the headers and body of all that it is sent, and `faults`
 * whatever a page should never cause: a script error, a breach of the CSP, a dialog, another host.
 */
export async function openVisitor(browser, origin, { replies, faults }, viewport = DESK) {
  const context = await browser.newContext({ baseURL: origin, viewport });
  context.setDefaultTimeout(45_000);
  await context.route('**', async (route) => {
    if (new URL(route.request().url()).origin === origin) return route.continue();
    faults.push(`asked for ${route.request().url()}`);
    return route.abort();
  });
  const page = await context.newPage();
  const devtools = await context.newCDPSession(page);
  // Each reply is read before the page gets it, as a body is gone once the page has moved on.
  devtools.on('Fetch.requestPaused', async ({ requestId, request, responseHeaders }) => {
    const { body = '', base64Encoded } = await devtools
      .send('Fetch.getResponseBody', { requestId })
      .catch(() => ({}));
    const text = base64Encoded ? Buffer.from(body, 'base64').toString() : body;
    replies.push({ url: request.url, text: `${JSON.stringify(responseHeaders)}\n${text}` });
    await devtools.send('Fetch.continueRequest', { requestId }).catch(() => {});
  });
  await devtools.send('Fetch.enable', { patterns: [{ requestStage: 'Response' }] });
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()),
  );
  page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());

  await devtools.send('WebAuthn.enable');
  await devtools.send('WebAuthn.addVirtualAuthenticator', {
    options: {
      protocol: 'ctap2',
      transport: 'internal',
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
    },
  });
  return page;
}

/**
 * Poses as the Freighter extension, by answering the messages that its library posts to the window, so
 * the page reaches it as it would the real one. The key stays in this process.
 */
export async function installWallet(page, keypair) {
  const wallet = { declines: false, signed: [] };
  const publicKey = keypair.publicKey();
  await page.exposeFunction('askTestWallet', ({ type, transactionXdr, networkPassphrase, blob }) => {
    if (!type.startsWith('SUBMIT_')) return { isConnected: true, isAllowed: true, publicKey };
    if (wallet.declines) return { apiError: { code: -4, message: 'The user rejected this request.' } };
    wallet.signed.push(blob ?? transactionXdr);
    if (type === 'SUBMIT_BLOB')
      return {
        signedBlob: Buffer.from(keypair.signMessage(blob)).toString('base64'),
        signerAddress: publicKey,
      };
    const transaction = new Transaction(transactionXdr, networkPassphrase);
    transaction.sign(keypair);
    return { signedTransaction: transaction.toXdr(), signerAddress: publicKey };
  });
  await page.addInitScript(() => {
    window.addEventListener('message', async ({ data }) => {
      if (data?.source !== 'FREIGHTER_EXTERNAL_MSG_REQUEST') return;
      const answer = await window.askTestWallet(data);
      // "messagedId" is the extension's own spelling.
      window.postMessage(
        { source: 'FREIGHTER_EXTERNAL_MSG_RESPONSE', messagedId: data.messageId, ...answer },
        location.origin,
      );
    });
  });
  return wallet;
}

/**
 * Poses as xBull or Hana, by the object that each puts on the window. xBull's may come after the page has loaded.
 * Each signs only when it is asked in its maker's own terms.
 */
export async function injectWallet(page, name, keypair) {
  const address = keypair.publicKey();
  await page.exposeFunction(`signAs${name}`, (signer, { xdr, passphrase, message }) => {
    if (signer !== address) throw new Error('No such account.');
    if (message) return Buffer.from(keypair.signMessage(message)).toString('base64');
    const transaction = new Transaction(xdr, passphrase);
    transaction.sign(keypair);
    return transaction.toXdr();
  });
  const scripts = {
    xBull(address) {
      const sdk = {
        getAddress: async () => ({ address }),
        signTransaction: async ({ xdr, opts }) => ({
          signedTxXdr: await window.signAsxBull(opts.address, { xdr, passphrase: opts.networkPassphrase }),
        }),
        signMessage: async (message, opts) => ({
          signedMessage: await window.signAsxBull(opts.address, { message }),
        }),
      };
      const inject = () => {
        window.xBullSDK = sdk;
        window.postMessage({ type: 'XBULL_INJECTED' }, window.origin);
      };
      addEventListener('load', () => setTimeout(inject));
    },
    Hana(address) {
      const stellar = {
        getPublicKey: async () => address,
        signTransaction: ({ xdr, accountToSign, networkPassphrase }) =>
          window.signAsHana(accountToSign, { xdr, passphrase: networkPassphrase }),
      };
      window.hanaWallet = { stellar };
    },
  };
  await page.addInitScript(`({ ${String(scripts[name])} }).${name}(${JSON.stringify(address)})`);
}

/** Whatever axe finds, of any gravity, and a page wider than its window. */
export async function accessibilityFaults(page) {
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  return page.evaluate(async () => {
    const { violations } = await window.axe.run({ preload: false, resultTypes: ['violations'] });
    const found = violations.map(
      ({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target).join(' | ')}`,
    );
    return document.documentElement.scrollWidth > innerWidth ? [...found, 'scrolls sideways'] : found;
  });
}

/** Light on a desk and dark on a phone. SCREENSHOTS names a folder to keep a picture of each in. */
export async function inspect(page, name) {
  const before = page.viewportSize();
  for (const { size, viewport, colorScheme } of [
    { size: 'desk', viewport: DESK, colorScheme: 'light' },
    { size: 'phone', viewport: PHONE, colorScheme: 'dark' },
  ]) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${size}.png`), fullPage: true });
    expect.soft(await accessibilityFaults(page), `${name} on a ${size}`).toEqual([]);
  }
  await page.setViewportSize(before);
}

/** With text at this size: an amount that breaks across lines, and whatever leaves its card or the window. */
export const spills = (page, percent) =>
  page.evaluate((percent) => {
    const root = document.documentElement;
    root.style.fontSize = `${percent}%`;
    const leaves = (element) => {
      const [own, card] = [element, element.closest('.card, main, .frame')].map((each) =>
        each.getBoundingClientRect(),
      );
      return element.checkVisibility() && (own.left < card.left || own.right > card.right);
    };
    const found = [
      ...[...document.querySelectorAll('.figure')].filter((each) => each.getClientRects().length > 1),
      ...[...document.querySelectorAll('.figure, .tag, .issuer, .button:not(.skip)')].filter(leaves),
      ...(root.scrollWidth > innerWidth ? [{ textContent: 'scrolls sideways' }] : []),
    ].map(({ textContent }) => textContent.trim());
    root.style.fontSize = '';
    return found;
  }, percent);

/** Presses Tab through the whole page. A fault is a control that it misses, or focuses unmarked or out of sight. */
export async function keyboardFaults(page) {
  const presses = await page.evaluate(() => {
    const name = (each) => `${each.localName} “${(each.name || each.textContent).trim().slice(0, 40)}”`;
    const controls = [...document.querySelectorAll('a, button, input, select, summary, [tabindex="0"]')];
    const missed = new Set(controls.filter((each) => each.checkVisibility()));
    const faults = [];
    function look() {
      const focused = document.activeElement;
      if (!missed.delete(focused)) return;
      if (getComputedStyle(focused).outlineStyle === 'none') faults.push(`${name(focused)} is not marked`);
      const isInSight = [...focused.getClientRects()].some(({ x, y, width, height }) =>
        focused.contains(document.elementFromPoint(x + width / 2, y + Math.min(height / 2, 20))),
      );
      if (!isInSight) faults.push(`${name(focused)} is out of sight`);
    }
    addEventListener('keyup', look);
    window.keyboardFaults = () => [
      ...faults,
      ...[...missed].filter((each) => each.isConnected).map((each) => `${name(each)} is not reached`),
    ];
    // A date takes a press for each of its parts, and one for its picker. One more leaves the page.
    return missed.size + 3 * document.querySelectorAll('[type=date]').length + 1;
  });
  for (let pressed = 0; pressed < presses; pressed++) await page.keyboard.press('Tab');
  return page.evaluate(() => window.keyboardFaults());
}
