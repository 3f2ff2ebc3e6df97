import * as z from 'zod';
import { splitAsset } from '../core/asset.ts';
import { MAX_COUNT, MAX_LENGTH, UNSTORABLE_CHARACTER } from '../core/patterns.ts';
import { parseOrRefuse, Refusal } from '../core/refusal.ts';
import { redactSecrets } from '../core/secrets.ts';
import { cutAt } from './guard/filter.ts';
import { type ContextItem, instructionSchema, MAX_MESSAGE_BYTES, type PlanRequest } from './messages.ts';

const UNSTORABLE = new RegExp(UNSTORABLE_CHARACTER, 'gu');
const outsideText = z.string().transform((text) => redactSecrets(text.replace(UNSTORABLE, '\uFFFD')));
const withCleanContext = z.looseObject({
  context: z.array(z.looseObject({ source: outsideText, text: outsideText })).max(MAX_COUNT.contextItems),
});

/** A secret in the caller's own words is refused. One in context is removed: an outsider wrote that. */
export function readInstruction(input: unknown): z.output<typeof instructionSchema> {
  return parseOrRefuse(instructionSchema, withCleanContext.safeParse(input).data ?? input, 'invalid_request');
}

export interface PlanInput {
  instructionId: string;
  instruction: string;
  context: readonly ContextItem[];
  persona: string | null;
  payeeNames: readonly string[];
  allowedAssets: readonly string[];
  /** The agent's earlier instructions, oldest first. */
  history: readonly { instruction: string; message: string | null; hadContext: boolean }[];
}

/** A policy may list more than a prompt can hold, so those that the instruction mentions come first. */
function mentionedFirst(
  all: readonly string[],
  instruction: string,
  wordOf: (item: string) => string,
): string[] {
  const words = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const said = new Set(words(instruction));
  const mentioned = all.filter((item) => words(wordOf(item)).every((word) => said.has(word)));
  return [...new Set([...mentioned, ...all])];
}

/** SQS refuses U+FFFE and U+FFFF, so each travels as a six-byte escape. */
const wireBytes = (request: PlanRequest): number =>
  Buffer.byteLength(JSON.stringify(request).replace(/[\uFFFE\uFFFF]/g, '\\uFFFF'));

/** Gives up history, then payees' names, to fit one queue message. Throws a 413 if that is not enough. */
export function buildPlanRequest(input: PlanInput): PlanRequest {
  const { instructionId, instruction, persona } = input;
  const assets = mentionedFirst(input.allowedAssets, instruction, (asset) => splitAsset(asset).code);
  const request: PlanRequest = {
    v: 1,
    instructionId,
    instruction,
    context: [...input.context],
    persona,
    payeeNames: mentionedFirst(input.payeeNames, instruction, (name) => name).slice(0, MAX_COUNT.payeeNames),
    allowedAssets: assets.slice(0, MAX_COUNT.assets),
    history: input.history.slice(-MAX_COUNT.history).map((past) => ({
      instruction: cutAt(past.instruction, MAX_LENGTH.historyText),
      // What the model said after reading outside text could carry that text's orders, unframed,
      // into a later instruction.
      message: past.hadContext || past.message === null ? null : cutAt(past.message, MAX_LENGTH.historyText),
    })),
  };
  while (wireBytes(request) > MAX_MESSAGE_BYTES) {
    if (request.history.length > 0) request.history.shift();
    else if (request.payeeNames.length > 0) request.payeeNames.length >>= 1;
    else
      throw new Refusal(
        413,
        'instruction_too_large',
        'The instruction and its context are too large. Send less.',
      );
  }
  return request;
}
