import { type Extension, EXTENSIONS } from './extensions.ts';
import { fetchEnvelope, getJson, onPress, postAndShow, postJson } from './forms.ts';

async function offerWallets(place: HTMLElement): Promise<void> {
  const { wallets: handler, with: data, verb, absent = '' } = place.dataset;
  const offer = async (wallet: Extension): Promise<void> => {
    if (handler === 'wallet-approve' && !wallet.signMessage) return;
    const offered = (): boolean => place.querySelector(`[value="${wallet.name}"]`) !== null;
    if (offered() || !(await wallet.isInstalled()) || offered()) return;
    if (place.childElementCount === 0) place.replaceChildren();
    const button = Object.assign(document.createElement('button'), {
      className: 'button',
      value: wallet.name,
    });
    Object.assign(button.dataset, { handler, with: data });
    button.textContent = `${verb} ${wallet.name}`;
    place.append(button);
  };
  await Promise.allSettled(EXTENSIONS.map(offer));
  if (place.childElementCount === 0) place.textContent = absent;
}

function offerEverywhere(): void {
  for (const place of document.querySelectorAll<HTMLElement>('[data-wallets]')) void offerWallets(place);
}

async function connect({ value }: HTMLButtonElement): Promise<{ wallet: Extension; address: string }> {
  const wallet = EXTENSIONS.find(({ name }) => name === value);
  if (!wallet) throw new Error('There is no such wallet.');
  return { wallet, address: await wallet.address() };
}

// SEP-10.
onPress<{ next: string; owner?: string; networkPassphrase: string }>(
  'wallet-sign-in',
  async ({ button, data: { next, owner, networkPassphrase } }) => {
    const { wallet, address } = await connect(button);
    const { transaction } = await getJson<{ transaction: string }>(
      `/sep10?account=${encodeURIComponent(address)}`,
    );
    const signedTxXdr = await wallet.signTransaction(transaction, { address, networkPassphrase });
    location.replace(
      (await postJson<{ next: string }>('/sign-in/wallet', { transaction: signedTxXdr, next, owner })).next,
    );
  },
);

// SEP-53.
onPress<{ message: string; networkPassphrase: string }>(
  'wallet-approve',
  async ({ form, button, data: { message, networkPassphrase } }) => {
    const { wallet, address } = await connect(button);
    if (!wallet.signMessage) throw new Error(`${wallet.name} cannot sign an approval.`);
    const signedMessage = await wallet.signMessage(message, { address, networkPassphrase });
    await postAndShow(form, { type: 'stellar', publicKey: address, signature: signedMessage });
  },
);

onPress<{ address: string; envelopePath: string }>(
  'wallet-sign',
  async ({ form, button, data: { address, envelopePath } }) => {
    // The wallet is unlocked first, so that the envelope's short life is not spent on a password.
    const { wallet } = await connect(button);
    const { envelopeXdr, networkPassphrase } = await fetchEnvelope(form, envelopePath);
    const signedTxXdr = await wallet.signTransaction(envelopeXdr, { address, networkPassphrase });
    await postAndShow(form, { envelopeXdr: signedTxXdr });
  },
);

// An extension may add its script to the page as late as its load. xBull may be later still, and says when.
addEventListener('message', ({ data }: MessageEvent<{ type?: unknown } | null>) => {
  if (data?.type === 'XBULL_INJECTED') offerEverywhere();
});
addEventListener('load', offerEverywhere);
document.addEventListener('purser:updated', offerEverywhere);
