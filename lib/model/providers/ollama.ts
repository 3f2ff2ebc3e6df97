import { Ollama } from 'ollama';
import { finishedText, modelFetch, type ModelProvider, type SettingsOf } from './provider.ts';

const BYTES_PER_TOKEN = 3;
/** Reasoning included. The window must have room for it, and takes memory. */
const MAX_REPLY_TOKENS = 12_288;

/** Ollama silently drops what passes its small default window. Each new size reloads the model, so sizes double. */
const windowFor = (prompt: string): number =>
  2 ** Math.ceil(Math.log2(Buffer.byteLength(prompt) / BYTES_PER_TOKEN + MAX_REPLY_TOKENS));

export function createOllamaProvider(settings: SettingsOf<'ollama'>): ModelProvider {
  const client = new Ollama({ host: settings.baseUrl, fetch: modelFetch(settings) });
  return {
    async complete({ system, user }, schema) {
      const reply = await client.chat({
        model: settings.model,
        messages: [
          { role: 'system', content: system },
          { role: 'user', content: user },
        ],
        format: schema,
        stream: false,
        options: { temperature: 0, num_predict: MAX_REPLY_TOKENS, num_ctx: windowFor(system + user) },
      });
      if (reply.done_reason === 'length') return finishedText(reply.message.content, 'out_of_tokens');
      return finishedText(reply.message.content, reply.done ? 'finished' : 'stopped');
    },
  };
}
