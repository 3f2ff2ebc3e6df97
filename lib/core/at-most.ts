/** Runs jobs in the order that they come, and no more than `count` at once. */
export function atMost(count: number): <Result>(job: () => Promise<Result>) => Promise<Result> {
  const lines = Array.from({ length: count }, (): Promise<unknown> => Promise.resolve());
  return (job) => {
    const done = Promise.resolve(lines.shift()).then(job);
    lines.push(done.catch(() => {}));
    return done;
  };
}
