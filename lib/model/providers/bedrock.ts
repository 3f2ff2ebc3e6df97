import { BedrockRuntimeClient, ConverseCommand } from '@aws-sdk/client-bedrock-runtime';
import { finishedText, modelFetch, type ModelProvider, type SettingsOf } from './provider.ts';

interface SignedRequest {
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  method: string;
  headers: Record<string, string>;
  body: string | Uint8Array;
}

/** Bedrock takes a subset of JSON Schema, without limits on arrays. The planner counts the intents itself. */
const forBedrock = (schema: object): string =>
  JSON.stringify(schema, (key, value: unknown) =>
    key === 'maxItems' || key === '$schema' ? undefined : value,
  );

export function createBedrockProvider(settings: SettingsOf<'bedrock'>): ModelProvider {
  const send = modelFetch(settings);
  const client = new BedrockRuntimeClient({
    region: settings.region,
    endpoint: settings.baseUrl,
    maxAttempts: 1,
    // The SDK's own handlers take no `fetch` and have no size limit.
    requestHandler: {
      async handle({ protocol, hostname, port, path, method, headers, body }: SignedRequest) {
        const reply = await send(`${protocol}//${hostname}${port ? `:${port}` : ''}${path}`, {
          method,
          headers,
          body,
        });
        const bytes = new Uint8Array(await reply.arrayBuffer());
        return {
          response: { statusCode: reply.status, headers: Object.fromEntries(reply.headers), body: bytes },
        };
      },
    },
  });
  return {
    async complete({ system, user }, schema) {
      const { output, stopReason } = await client.send(
        new ConverseCommand({
          modelId: settings.model,
          system: [{ text: system }],
          messages: [{ role: 'user', content: [{ text: user }] }],
          outputConfig: {
            textFormat: {
              type: 'json_schema',
              structure: { jsonSchema: { name: 'plan', schema: forBedrock(schema) } },
            },
          },
        }),
      );
      const text = output?.message?.content?.find((block) => block.text !== undefined)?.text;
      if (stopReason === 'max_tokens' || stopReason === 'model_context_window_exceeded')
        return finishedText(text, 'out_of_tokens');
      return finishedText(text, stopReason === 'end_turn' ? 'finished' : 'stopped');
    },
  };
}
