export const LONGEST_DELAY_SECONDS = 60;

/** Most waits end at once, so the longer one has lasted, the less often it is looked at. */
export const secondsToNextLook = (waitedSeconds: number): number =>
  Math.min(Math.max(Math.round(waitedSeconds / 10), 1), LONGEST_DELAY_SECONDS);
