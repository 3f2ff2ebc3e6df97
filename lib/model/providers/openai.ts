import OpenAI from 'openai';
import { finishedText, modelFetch, type ModelProvider, type SettingsOf } from './provider.ts';

export function createOpenAiProvider(settings: SettingsOf<'openai'>): ModelProvider {
  const client = new OpenAI({
    baseURL: settings.baseUrl,
    // The library insists on a key; a null header keeps the stand-in off the wire.
    apiKey: settings.apiKey ?? 'none',
    defaultHeaders: settings.apiKey === undefined ? { Authorization: null } : {},
    fetch: modelFetch(settings),
    maxRetries: 0,
    logLevel: 'off',
  });
  return {
    async complete({ system, user }, schema) {
      const { choices } = await client.chat.completions.create({
        model: settings.model,
        messages: [
          { role: 'system', content: system },
          { role: 'user', content: user },
        ],
        // Strict mode allows no optional field, and an intent has several.
        response_format: { type: 'json_schema', json_schema: { name: 'plan', schema, strict: false } },
        // No temperature: reasoning models refuse any.
      });
      const [choice] = choices;
      const text = choice?.message.content;
      if (choice?.finish_reason === 'length') return finishedText(text, 'out_of_tokens');
      return finishedText(text, choice?.finish_reason === 'content_filter' ? 'stopped' : 'finished');
    },
  };
}
