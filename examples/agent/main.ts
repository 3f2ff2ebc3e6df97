import { createMCPClient } from '@ai-sdk/mcp';
import { stepCountIs, ToolLoopAgent } from 'ai';
import { hire, openPayee } from '../setup.ts';
import { scriptedModel } from './scripted-model.ts';

// The owner's part. The agent gets only the URL and a key that can ask for payments.
const { url, apiKey } = await hire('example-bookkeeper', {
  limits: { USDC: { maxTxAmount: '25', dailySpendingLimit: '100', approvalThreshold: '20' } },
  allowedDestinations: [await openPayee('hosting')],
});

// For a real model, install its provider and write, say: const model = anthropic('claude-sonnet-4-5');
const model = scriptedModel;

const purser = await createMCPClient({
  transport: { type: 'http', url: `${url}/mcp`, headers: { Authorization: `Bearer ${apiKey}` } },
});
try {
  const agent = new ToolLoopAgent({
    model,
    instructions: 'You pay invoices. Follow the advice that comes with each payment.',
    tools: await purser.tools(),
    stopWhen: stepCountIs(10),
  });
  const { text } = await agent.generate({
    prompt: 'Pay these to hosting: INV-1 for 12.50 USDC, and INV-2 for 900 USDC.',
    onStepFinish({ content }) {
      for (const part of content) {
        if (part.type === 'tool-error') console.error(`${part.toolName} failed:`, part.error);
        if (part.type !== 'tool-result') continue;
        const { structuredContent } = part.output as { structuredContent?: { advice?: string } };
        const answer = structuredContent?.advice ?? JSON.stringify(structuredContent ?? part.output);
        console.log(`${part.toolName} ${JSON.stringify(part.input)}\n  ${answer}\n`);
      }
    },
  });
  console.log(text);
} finally {
  await purser.close();
}
