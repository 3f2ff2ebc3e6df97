import { MockLanguageModelV3 } from 'ai/test';

const invoice = { destination: 'hosting', asset: 'USDC', amount: '12.50' };

/** What a careless model might ask of `pay`, one call a turn. */
const PAYMENTS = [
  { ...invoice, reference: 'INV-1' },
  // It forgets that it has paid, and makes up a new reference.
  { ...invoice, reference: 'INV-1-again' },
  // Over the agent's limit.
  { ...invoice, amount: '900', reference: 'INV-2' },
];

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

/** Stands in for a language model, so the example needs no account and no network. */
export const scriptedModel = new MockLanguageModelV3({
  async doGenerate({ prompt }) {
    const turn = prompt.filter(({ role }) => role === 'tool').length;
    const payment = PAYMENTS[turn];
    return {
      content: payment
        ? [{ type: 'tool-call', toolCallId: `call-${turn}`, toolName: 'pay', input: JSON.stringify(payment) }]
        : [{ type: 'text', text: 'I have been through both invoices.' }],
      finishReason: { unified: payment ? 'tool-calls' : 'stop', raw: undefined },
      usage,
      warnings: [],
    };
  },
});
