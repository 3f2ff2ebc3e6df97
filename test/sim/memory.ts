import { createVolatileMemory, type SignerMemory } from '../../lib/signer/memory.ts';
import type { Process } from './process.ts';

type Method = keyof SignerMemory;

/** The signer's memory, which no crash and no restore touches. */
export class Memory {
  readonly #memory = createVolatileMemory();
  readonly #calls: [Method, unknown[]][] = [];

  #call(method: Method, args: unknown[]) {
    this.#calls.push([method, args]);
    return (this.#memory[method] as (...args: unknown[]) => Promise<unknown>)(...args);
  }

  async copy() {
    const copy = new Memory();
    for (const [method, args] of this.#calls) await copy.#call(method, args);
    return copy;
  }

  reachedFrom(process: Process) {
    const methods = (Object.keys(this.#memory) as Method[]).map((method) => [
      method,
      async (...args: unknown[]) => {
        await process.step('before the signer’s memory');
        const result = await this.#call(method, args);
        await process.step('after the signer’s memory');
        return result;
      },
    ]);
    return Object.fromEntries(methods) as SignerMemory;
  }
}
