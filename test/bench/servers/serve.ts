/** Tells the benchmark where this process listens, and answers its questions. */
export function ready(url, answers = {}) {
  process.on('message', (question) => process.send({ answer: answers[question]() }));
  // A profile is written only on a plain exit.
  process.on('disconnect', () => process.exit());
  process.send({ answer: url });
}

/** The benchmark shows only standard error. */
export const writeLog = (line) => console[line.includes('"level":"error"') ? 'error' : 'log'](line);
