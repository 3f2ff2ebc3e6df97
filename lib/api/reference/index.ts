import { OVERSIGHT } from './oversight.ts';
import { SPENDING } from './spending.ts';

export { OVERVIEW } from './overview.ts';

/** Markdown for the OpenAPI document, by method and path. The manual leaves these details to it. */
export const DETAILS: Record<string, string> = { ...SPENDING, ...OVERSIGHT };
