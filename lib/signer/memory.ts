/** What the signer has signed. Nothing else can write it. Each operation is atomic among all signers. */
export interface SignerMemory {
  read(key: string): Promise<string | undefined>;
  /** Stores the value unless the key has one, and returns the one that it now has. */
  writeOnce(key: string, value: string, keepUntil?: Date): Promise<string>;
  /** Stores the value if the key has the expected one, or none when none is expected. Returns the one that it now has. */
  swap(
    key: string,
    expected: string | undefined,
    value: string,
    keepUntil?: Date,
  ): Promise<string | undefined>;
  /** Adds to a total, unless that would pass the ceiling. */
  addWithin(key: string, amount: bigint, ceiling: bigint, keepUntil: Date): Promise<boolean>;
}

/** It forgets everything with its process, so it serves only under a journal, or in a simulation. */
export function createVolatileMemory(): SignerMemory {
  const values = new Map<string, string>();
  const totals = new Map<string, bigint>();
  return {
    read: async (key) => values.get(key),
    async writeOnce(key, value) {
      const kept = values.get(key) ?? value;
      values.set(key, kept);
      return kept;
    },
    async swap(key, expected, value) {
      if (values.get(key) === expected) values.set(key, value);
      return values.get(key);
    },
    async addWithin(key, amount, ceiling) {
      const total = (totals.get(key) ?? 0n) + amount;
      if (total <= ceiling) totals.set(key, total);
      return total <= ceiling;
    },
  };
}
