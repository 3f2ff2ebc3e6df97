import { createSandbox, type Sandbox, type SandboxTransaction } from '../../lib/sandbox/sandbox.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import type { Genesis } from './genesis.ts';
import type { World } from './world.ts';

/** Never dialled: every request is handed to a sandbox in this process. */
export const ORIGIN = 'http://127.0.0.1';
export const CLOSE_MS = 5_000;
/** The ledgers before any run's story. */
export const GENESIS_LEDGERS = 2;

interface ClosedLedger {
  closeMs: number;
  surge: bigint | null;
  transactions: SandboxTransaction[];
}

const post = (node: Sandbox, tx: string) =>
  node.fetch(
    new Request(`${ORIGIN}/transactions_async`, { method: 'POST', body: new URLSearchParams({ tx }) }),
  );

/** The true ledger, and nodes that follow it from some way behind. */
export class Network {
  readonly truth: Sandbox;
  /** The bid of outside traffic. */
  surge: bigint | null = null;
  /** No ledger closes until then, since an idle hour of them would cost more than a run. */
  restsUntil = 0;
  /** The ledgers whose transactions a server has denied. */
  readonly denied = new Set<number>();
  #liar: { about: RegExp; node: () => Promise<Sandbox> } | undefined;
  readonly #world: World;
  readonly #funds: Genesis['funds'];
  /** From the first ledger on. */
  readonly #ledgers: ClosedLedger[];
  readonly #laggingNode: () => Promise<Sandbox>;

  static async start(world: World, { funds, envelopes }: Genesis) {
    const network = new Network(world, funds);
    for (const envelope of envelopes) await post(network.truth, envelope);
    network.#closeOnTimer();
    return network;
  }

  private constructor(world: World, funds: Genesis['funds']) {
    const { scheduler, random } = world;
    this.#world = world;
    this.#funds = funds;
    this.#ledgers = [{ closeMs: scheduler.now, surge: null, transactions: [] }];
    this.truth = createSandbox({ now: () => scheduler.now, closeMs: CLOSE_MS });
    for (const [address, stroops] of funds) this.truth.fund(address, stroops);
    this.#laggingNode = this.#follower(
      random.pick([1, 1, random.between(0, 8)]),
      random.pick([undefined, 1, 3]),
    );
  }

  get newestLedger() {
    return this.#ledgers.length;
  }

  /** Unix seconds. */
  closeTime(ledger: number) {
    return Math.floor((this.#ledgers[ledger - 1]?.closeMs ?? 0) / 1000);
  }

  close() {
    const { surge, truth } = this;
    truth.setSurge(surge);
    truth.close();
    const sequence = this.newestLedger + 1;
    const transactions = truth.transactions().filter(({ ledger }) => ledger === sequence);
    this.#ledgers.push({ closeMs: this.#world.scheduler.now, surge, transactions });
    this.#world.trace('ledger', `closes ${sequence} ${transactions.map(({ hash }) => hash).join(' ')}`);
  }

  /** Straight to the true ledger, for those who are not Purser. */
  submit(envelopeXdr: string) {
    return this.#world.scheduler.perform(() => post(this.truth, envelopeXdr));
  }

  async sequenceOf(address: string) {
    const transport = (url: string | URL | Request) => this.truth.fetch(new Request(url));
    const read = () => connectLedger({ horizonUrl: ORIGIN, transport }).accounts([address], []);
    return (await this.#world.scheduler.perform(read)).accounts.get(address)?.sequence ?? 0n;
  }

  /** Until the function that it returns is called, these requests are answered as if every ledger were empty. */
  startLying(about: RegExp) {
    const from = Math.max(this.newestLedger, GENESIS_LEDGERS + 1);
    this.#liar = { about, node: this.#follower(0, undefined, from) };
    return () => (this.#liar = undefined);
  }

  /** The node that answers a read. */
  nodeFor(request: string, { lagging, honest }: { lagging: boolean; honest: boolean }) {
    if (!honest && this.#liar?.about.test(request)) return this.#liar.node();
    return lagging ? this.#laggingNode() : this.truth;
  }

  #closeOnTimer() {
    const { scheduler, random } = this.#world;
    if (scheduler.now >= this.restsUntil) this.close();
    scheduler.after(Math.max(CLOSE_MS + random.between(-900, 900), this.restsUntil - scheduler.now), () =>
      this.#closeOnTimer(),
    );
  }

  /** A second sandbox that replays the true one, so that its answers are old but, until `emptyFrom`, never false. */
  #follower(lag: number, retentionLedgers: number | undefined, emptyFrom = Infinity) {
    let node: Sandbox | undefined;
    let reached = 1;
    let clock = this.#ledgers[0]?.closeMs ?? 0;
    return async () => {
      if (!node) {
        node = createSandbox({ now: () => clock, retentionLedgers });
        for (const [address, stroops] of this.#funds) node.fund(address, stroops);
      }
      const upTo = Math.max(this.newestLedger - lag, GENESIS_LEDGERS);
      for (const { closeMs, surge, ...ledger } of this.#ledgers.slice(reached, upTo)) {
        const isDenied = reached + 1 >= emptyFrom;
        if (isDenied) this.denied.add(reached + 1);
        const transactions = isDenied ? [] : ledger.transactions;
        clock = closeMs;
        for (const { envelopeXdr } of transactions) await post(node, envelopeXdr);
        node.setSurge(surge);
        node.close();
        reached += 1;
        const replayed = node.transactions().filter(({ ledger }) => ledger === reached);
        if (replayed.length !== transactions.length)
          this.#world.violate('No surprise', `A lagging node could not replay ledger ${reached}.`);
      }
      return node;
    };
  }
}
