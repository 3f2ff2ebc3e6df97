import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { type Command, InvalidArgumentError } from 'commander';
import { EXIT } from '../exit.ts';
import { summary } from '../intent-text.ts';
import { type AgentOption, agentOption, type WaitOption, waitOption } from '../options.ts';
import type { Session } from '../session.ts';

interface BuyOptions extends AgentOption, WaitOption {
  max: string;
  payTo?: string;
  reason?: string;
  reference?: string;
}

function webUrl(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError('It must be an http or https URL.');
}

async function buy(session: Session, url: string, options: BuyOptions): Promise<void> {
  const { agent, max: maxAmount, payTo, reason, reference, wait } = options;
  const paying = session.client.payingFetch(await session.agentId(agent));
  const response = await paying(url, {}, { maxAmount, payTo, reason, reference, timeoutMs: wait * 1000 });
  const { payment, status, ok, body } = response;
  if (payment) session.tell(`Signed ${summary(payment.intent)}: ${payment.id}`);
  if (!ok) {
    session.exitCode = payment ? EXIT.waiting : EXIT.failed;
    const risk = payment ? ` It may have the money all the same. See: purser intents show ${payment.id}` : '';
    session.tell(`The seller answered ${status}.${risk}`);
  }
  const { stdout } = session.host;
  // A seller's bytes go to a file or a pipe as they are, but never to a terminal.
  if (session.json || stdout.isTTY) {
    const text = await response.text();
    session.show({ status, body: text, payment }, text.split(/\r?\n/));
  } else if (body) await pipeline(Readable.fromWeb(body), stdout, { end: false });
}

export function addBuyCommand(program: Command, session: Session): void {
  program
    .command('buy')
    .description('get a URL and print it, paying its 402 by x402 or MPP')
    .argument('<url>', 'of a paid API', webUrl)
    .requiredOption('--max <amount>', 'a higher price is denied')
    .option('--pay-to <address>', 'another payee is denied')
    .option('--reason <text>', 'why, for people')
    .option('--reference <text>', 'such as an order number; each is paid once')
    .addOption(agentOption())
    .addOption(waitOption(120))
    .action((url: string, options: BuyOptions) => buy(session, url, options));
}
