export { createSandbox, SANDBOX_PASSPHRASE } from './sandbox.ts';
export { type ServedSandbox, serveSandbox } from './serve.ts';
export { findHost } from './soroban/host.ts';
