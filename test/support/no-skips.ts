/** A reporter that fails the run if any test was skipped. */
export const noSkips = {
  onTestRunEnd(modules) {
    for (const module of modules) {
      // A file whose set-up failed skips its tests, and has been reported already.
      if (!module.ok()) continue;
      for (const test of module.children.allTests('skipped')) {
        console.error(`CI skips nothing, but ${module.relativeModuleId} skipped: ${test.fullName}`);
        process.exitCode = 1;
      }
    }
  },
};
