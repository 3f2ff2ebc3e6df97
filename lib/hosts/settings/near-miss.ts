import { isSetting, namesOf } from './names.ts';
import { type Environment, SettingError } from './read.ts';

/** Words that people add, drop or change without meaning another setting. */
const LOOSE_WORD = /^(?:PURSER|STELLAR|SIGNER|URL|URI|ADDRESS|ID|MS|SECS?|SECONDS|MINUTES|HOURS|DAYS)$/;

const OTHER_NAMES: Record<string, string> = { OWNER_KEY: 'API_KEYS', OWNER_KEYS: 'API_KEYS' };

/** Ollama's and Strapi's own. */
const FOREIGN = ['OLLAMA_MODELS', 'APP_KEYS'];

const wordsOf = (name: string): string[] =>
  name
    .replaceAll(/([a-z])([A-Z])/g, '$1_$2')
    .toUpperCase()
    .match(/[A-Z\d]+/g) ?? [];

const lettersOf = (name: string): string => wordsOf(name).join('');
const gistOf = (name: string): string[] => wordsOf(name).filter((word) => !LOOSE_WORD.test(word));

/** Whether so many letters added, dropped, changed or swapped make one the other. */
function isWithin(edits: number, a: string, b: string): boolean {
  if (a === b) return true;
  if (edits === 0 || Math.abs(a.length - b.length) > edits) return false;
  if (a[0] === b[0]) return isWithin(edits, a.slice(1), b.slice(1));
  const swapped = a.slice(1, 2) + a.slice(0, 1) + a.slice(2);
  return (
    isWithin(edits - 1, a.slice(1), b) ||
    isWithin(edits - 1, a, b.slice(1)) ||
    isWithin(edits - 1, a.slice(1), b.slice(1)) ||
    isWithin(edits - 1, swapped, b)
  );
}

/** The likeliest of `names`. Letter case, punctuation and "PURSER" in front make no difference. */
function misspelt(given: string, names: readonly string[]): string | undefined {
  const spellings = [lettersOf(given), lettersOf(given).replace(/^PURSER/, '')];
  const within = (edits: number): string | undefined =>
    names.find((name) => {
      const letters = lettersOf(name);
      return (edits < 2 || letters.length >= 12) && spellings.some((text) => isWithin(edits, text, letters));
    });
  return within(0) ?? within(1) ?? within(2);
}

function reworded(given: string, names: readonly string[]): string | undefined {
  const gist = gistOf(given).toSorted().join();
  return names.find(
    (name) => wordsOf(name).length > 1 && gist !== '' && gistOf(name).toSorted().join() === gist,
  );
}

export const nearest = (given: string, names: readonly string[]): string | undefined =>
  misspelt(given, names) ?? reworded(given, names);

function meantBy(given: string): string | undefined {
  if (FOREIGN.includes(given)) return undefined;
  return (
    OTHER_NAMES[
      wordsOf(given)
        .join('_')
        .replace(/^PURSER_/, '')
    ] ?? nearest(given, namesOf('server'))
  );
}

/** Whoever wrote the file could see its names, so any near miss counts. */
export function refuseNearMissInFile(name: string, refuse: (problem: string) => never): void {
  if (namesOf('server', 'command', 'system').includes(name.toUpperCase())) return;
  const meant = meantBy(name);
  if (meant) refuse(`sets ${name}, which is not a setting. Did you mean ${meant}?`);
}

export const wouldBeOpen = (env: Environment): boolean =>
  ![env.API_KEYS, env.WALLET_OWNERS, env.OIDC_ISSUER, env.AWS_LAMBDA_FUNCTION_NAME].some((set) =>
    set?.trim(),
  );

const SECRET_WORD = /^(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD|PASS)S?$/;
const ACCESS_WORD =
  /^(?:PURSER|API|OWNER|OPERATOR|ADMIN|AUTH|ACCESS|BEARER|MASTER|AGENT|SERVER|DASHBOARD)S?$/;

/** Such as API_TOKEN. STRIPE_API_KEY names another program, and SECRET_KEY is many a framework's. */
export function seemsToGuardPurser(name: string): boolean {
  if (namesOf('server').includes(name.toUpperCase())) return false;
  const words = wordsOf(name);
  const others = words.filter((word) => !SECRET_WORD.test(word));
  return others.length > 0 && others.length < words.length && others.every((word) => ACCESS_WORD.test(word));
}

/** The environment is every program's, so a name that is as likely another's is let be. */
function isMeantForPurser(env: Environment, given: string, value: string, meant: string): boolean {
  // Kubernetes and Docker set PURSER_PORT for a service called purser.
  if (value.startsWith('tcp://')) return false;
  if (/^PURSER/i.test(given)) return true;
  // Many shells have an API_KEY. It is let be only where Purser would ask for a key or a sign-in anyway.
  if (meant === 'API_KEYS') return wouldBeOpen(env);
  // Such as BOLD and HOSTS. A hold that is missed can pay twice.
  if (wordsOf(meant).length === 1) return meant === 'HOLD' && value.toLowerCase() === 'true';
  // Other programs use these words too, and a second of a kind gets a number.
  if (/^(?:OPENAI|OLLAMA|BEDROCK)_/.test(meant) || /^DATABASE_URI$|\d$/.test(given)) return false;
  if (misspelt(given, [meant])) return true;
  // Such as NETWORK, SESSION, RPC_URL and DATA_DIR.
  const isOurs = (name: string): boolean => /^(?:PURSER|STELLAR)/i.test(name);
  return isOurs(given) || (gistOf(given).length > 1 && !isOurs(meant));
}

/** A misspelt setting would leave its default in force, and the default of API_KEYS is an open server. */
export function refuseNearMisses(env: Environment, reader: 'server' | 'command'): void {
  for (const [given, value] of Object.entries(env)) {
    if (!value?.trim() || isSetting(given)) continue;
    const meant = reader === 'server' ? meantBy(given) : misspelt(given, namesOf('command'));
    if (meant && isMeantForPurser(env, given, value.trim(), meant))
      throw new SettingError(
        given,
        `is not a setting. Did you mean ${meant}? If it is another program’s, unset it for Purser.`,
      );
  }
}
