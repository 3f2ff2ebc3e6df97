import * as z from 'zod';
import { BEDROCK_MODEL_ID_PATTERN, MAX_LENGTH, MODEL_NAME_PATTERN } from '../../core/patterns.ts';
import { textSchema } from '../../core/text.ts';
import { filterText } from './filter.ts';
import { delimiters, fillTemplate, frameProblem, randomNonce } from './frame.ts';
import { holdsForbidden } from './output.ts';

const FORBIDDEN =
  'must not hold a key, a seed phrase, or a credential’s name such as api_key, access_token or Bearer';

function wordingProblem(text: string): string | null {
  if (holdsForbidden(text)) return FORBIDDEN;
  return filterText(text).tokens > 0 ? 'must not hold a chat control token or a stray frame delimiter' : null;
}

/** Judges what the template renders, not how it is written. */
function templateProblem(template: string): string | null {
  const nonce = randomNonce();
  const body = randomNonce();
  const rendered = fillTemplate(template, nonce, body);
  const [open, close] = delimiters(nonce);
  if (rendered.split(body).length > 2) return 'must hold {{body}} only once';
  return (
    frameProblem(rendered, nonce, body) ?? wordingProblem(rendered.replace(open, ' ').replace(close, ' '))
  );
}

const checkedText = (maxLength: number, problemOf: (text: string) => string | null): z.ZodString =>
  textSchema(maxLength).superRefine((text, context) => {
    const problem = problemOf(text);
    if (problem !== null) context.addIssue(problem);
  });

export const personaSchema = checkedText(MAX_LENGTH.persona, wordingProblem).describe(
  'Standing text from the owner that goes into the model’s prompt',
);

export const templateSchema = checkedText(MAX_LENGTH.template, templateProblem);

const modelSchema = (pattern: RegExp, form: string): z.ZodString =>
  z
    .string()
    .regex(pattern, form)
    .refine((name) => !holdsForbidden(name), FORBIDDEN);

export const modelNameSchema = modelSchema(
  MODEL_NAME_PATTERN,
  'must be a model’s name, such as "llama3.2:3b"',
);
export const bedrockModelIdSchema = modelSchema(
  BEDROCK_MODEL_ID_PATTERN,
  'must be the id or ARN of a Bedrock model or inference profile',
);
