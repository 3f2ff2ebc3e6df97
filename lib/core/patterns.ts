/** Every forbidden pattern, length and id pattern, in one place. */

export const MAX_LENGTH = {
  name: 64,
  reason: 500,
  reference: 128,
  comment: 500,
  subject: 128,
  idempotencyKey: 255,
  instruction: 40_000,
  untrustedText: 40_000,
  source: 200,
  persona: 4000,
  template: 2000,
  modelMessage: 2000,
  historyText: 500,
} as const;

export const MAX_COUNT = {
  proposals: 10,
  contextItems: 50,
  payeeNames: 200,
  assets: 50,
  history: 5,
} as const;

export const ID_PATTERN = /^[A-Za-z0-9_-]{1,64}$/;
export const HASH_PATTERN = /^[0-9a-f]{64}$/;
export const API_KEY_PREFIX = 'psk_';

/** Postgres cannot store a NUL, and half a surrogate pair has no UTF-8 form. */
export const UNSTORABLE_CHARACTER = /[\0\p{Surrogate}]/u;

const SECRET_NAME = String.raw`(?:secret|seed|private[_ -]?key|mnemonic)(?:[_ -]?(?:key|phrase))?`;

const VALUE = String.raw`(?:"[^"\n]+"|'[^'\n]+'|\S+)`;

export const SECRET_FIELD_NAME = new RegExp(`${SECRET_NAME}$`, 'i');

export const SECRET_PATTERNS: readonly RegExp[] = [
  // An asset code may be SEED or SECRET: its issuer is no secret.
  new RegExp(String.raw`(?<![a-z])${SECRET_NAME}["']?[ \t]*[:=](?!G[A-Z2-7]{55}\b)\s*${VALUE}`, 'gi'),
  /(?<![A-Za-z0-9])S[A-Z2-7]{55}(?![A-Za-z0-9])/g,
  /-----BEGIN [A-Z0-9 ]{1,40}-----[\s\S]*?(?:-----END [A-Z0-9 ]{1,40}-----|$)/gi,
  new RegExp(`${API_KEY_PREFIX}[A-Za-z0-9_-]{20,}`, 'g'),
];

/** A Stellar secret key in lower case, or glued to other text, is found by its checksum. */
export const SECRET_KEY_CANDIDATE = /S(?=[A-D][A-Z2-7]{54})/gi;
export const SECRET_KEY_LENGTH = 56;

/** The shortest BIP-39 phrase. */
export const SEED_PHRASE_WORDS = 12;

const CREDENTIAL_NAME = String.raw`(?:(?:api|private)[_-]?key|(?:auth|access)[_-]?token|bearer(?=\s))`;

/** What model text loses, and configuration may not hold, besides secrets: a credential's name and value. */
export const FORBIDDEN_SUBSTRING_PATTERNS: readonly RegExp[] = [
  // Names repeat in "auth_token: Bearer abc", where the value follows the last.
  new RegExp(String.raw`(?:${CREDENTIAL_NAME}\w*["'*\x60]*[\s:=]*(?:is[\s:]+)?)+${VALUE}?`, 'gi'),
];

/** Control, zero-width and unassignable characters, but for the tab and the line feed. */
export const HIDDEN_CHARACTERS =
  /(?![\t\n])[\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}\p{Noncharacter_Code_Point}]/gu;

/** Normalising a run of combining marks takes quadratic time, and no language needs more than 30. */
export const SURPLUS_MARKS = /([\p{M}\uFF9E\uFF9F]{30})[\p{M}\uFF9E\uFF9F]+/gu;

export const FRAME_TAG = 'untrusted_content';

/**
 * Frame delimiters and the turn markers of chat templates. The strip relies on their shape: a bracket at
 * each end and none between.
 */
export const CONTROL_TOKEN = new RegExp(
  [
    String.raw`<[\s/]*${FRAME_TAG}[^<>[\]]*>`,
    String.raw`<\|[^\s<>[\]]*>`,
    String.raw`<[^\s<>[\]]*\|>`,
    String.raw`</?(?:s|bos|eos|sys|system|think|tool_call|tool_response|start_of_turn|end_of_turn)>`,
    String.raw`\[/?(?:inst|system_prompt|available_tools|tool_calls|tool_results)\]`,
  ].join('|'),
  'i',
);

export const NONCE_PATTERN = /^[0-9a-f]{16}$/;

/** A source's name is outside text, so only one as plain as "email" is logged. */
export const LOGGABLE_SOURCE_PATTERN = /^[A-Za-z0-9_.-]{1,24}$/;

export const MODEL_NAME_PATTERN = /^[A-Za-z0-9][A-Za-z0-9_.:/@+-]{0,199}$/;
export const BEDROCK_MODEL_ID_PATTERN =
  /^(?:arn:aws[a-z-]{0,12}:bedrock:[a-z0-9-]{1,32}:(?:\d{12})?:[a-z-]{1,40}\/)?[A-Za-z0-9][A-Za-z0-9_.:-]{0,199}$/;
export const AWS_REGION_PATTERN = /^[a-z]{2,4}(?:-[a-z]{2,16}){1,2}-\d{1,2}$/;
export const DOTLESS_HOST_PATTERN = /^[a-z0-9][a-z0-9_-]{0,62}$/;
