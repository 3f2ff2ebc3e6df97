/** Loads on first use, and again once `ms` have passed. A failure is not remembered. */
export function keptFor<Value>(ms: number, load: () => Promise<Value>): () => Promise<Value> {
  let kept: { value: Promise<Value>; until: number } | undefined;
  return () => {
    if (kept && Date.now() < kept.until) return kept.value;
    const value = load();
    kept = { value, until: Date.now() + ms };
    value.catch(() => (kept = undefined));
    return value;
  };
}

type AsyncMethods<Target> = { [Name in keyof Target]: (...args: never[]) => Promise<unknown> };

/** Stands for an object of async methods, which is loaded when the first of them is called. */
export function deferred<Target extends AsyncMethods<Target>>(load: () => Promise<Target>): Target {
  const target = keptFor(Infinity, load);
  return new Proxy({} as Target, {
    get: (_, name) =>
      name === 'then'
        ? undefined
        : async (...args: never[]) => (await target())[name as keyof Target](...args),
  });
}
