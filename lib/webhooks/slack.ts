import { splitAsset } from '../core/asset.ts';
import { describeCall } from '../kinds/calls.ts';
import { notesOf, planOf, summarise, wordsOf } from '../kinds/kinds.ts';
import { HIDDEN_CHARACTERS } from '../core/patterns.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { describeLeg } from '../kinds/words.ts';
import { describeBatch } from '../wire/batches.ts';
import { HEADLINES, type WebhookEvent } from '../wire/events.ts';

const MAX_SECTION_LENGTH = 3000;

const escape = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** One line, so that it cannot pose as the next, and with nothing that hides or reorders text. */
const asLine = (text: string): string =>
  escape(text.replace(/\s+/g, ' ').replace(HIDDEN_CHARACTERS, '\uFFFD'));

type Line = [label: string, value: string | undefined];

function plain(lines: Line[]): object[] {
  const text = lines.flatMap(([label, value]) => (value ? `${label}: ${asLine(value)}` : [])).join('\n');
  if (text === '') return [];
  return [
    { type: 'section', text: { type: 'plain_text', emoji: false, text: text.slice(0, MAX_SECTION_LENGTH) } },
  ];
}

const summary = (intent: AgentIntent): string => summarise(intent, (asset) => splitAsset(asset).code);

/** Slack reads markup in `text` and in `mrkdwn`, so what people wrote goes only into `plain_text`. */
export function slackMessage({ type, data }: WebhookEvent): object {
  const { intent, approvalUrl, limit, batch, counts = {} } = data;
  const plan = intent && planOf(intent);
  const words = intent && wordsOf(intent);
  const { legs = [], call } = plan ?? {};
  const about = intent ? summary(intent) : batch && describeBatch(batch, (asset) => splitAsset(asset).code);
  const headline = about ? `${HEADLINES[type]}: ${about}` : HEADLINES[type];
  const text = approvalUrl ? `${headline}\n<${escape(approvalUrl)}|Review it in Purser>` : headline;
  return {
    text,
    unfurl_links: false,
    blocks: [
      { type: 'section', text: { type: 'mrkdwn', verbatim: true, text } },
      ...plain([
        ['Agent', data.agentName],
        ['Payee', legs.flatMap(({ payee }) => payee ?? []).join(', ')],
        ['Asset', words?.asset],
        ['Memo', plan?.memo?.value],
        [
          'Rows',
          Object.entries(counts)
            .map(([status, count]) => `${count} ${status}`)
            .join(', '),
        ],
        ['Received', data.deposit && `${data.deposit.amount} ${data.deposit.asset}`],
        ['From', data.deposit?.from ?? undefined],
        ['Balance', data.low && `${data.low.balance} ${data.low.asset}, which is below ${data.low.below}`],
        ['Budget', data.budget],
        ['Limit', limit && [limit.window, limit.scope, limit.name ?? []].flat().join(', ')],
        ['Left', limit && `${limit.remaining} of ${limit.limit} ${limit.asset}`],
        ['Loosens', data.loosens?.join(', ')],
        ['Takes effect', data.effectiveAt],
        ['Given to', data.subject && `${data.role} ${data.subject}`],
        ['Deleted by', data.removedBy],
        ['Rule', data.rule],
        ['Transaction', data.txHash],
        ['Why', data.error?.message],
      ]),
      ...plain((words?.to ? [] : legs).map((leg) => ['Authorises', describeLeg(leg)])),
      ...plain([['Call (its names and text are not checked)', call ? describeCall(call) : undefined]]),
      ...plain([
        ['The agent says (not checked)', intent ? notesOf(intent).reason : batch?.reason],
        ['The sender says (not checked)', data.deposit?.memo?.value],
        ['The seller says (not checked)', words?.sellerSays],
      ]),
    ],
  };
}
