import { inject } from 'vitest';

/** How much a test does: `quick` in `npm test`, and `long` in `npm run soak`, which runs each file that asks. */
export const sized = (quick, long) => (inject('soak') ? long : quick);
