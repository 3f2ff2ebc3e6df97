import type { StoredIntent } from '../db/schema/intents.ts';
import { admit, type NewJob } from './admit.ts';
import type { Services, WorkerServices } from './services.ts';
import { wake, wakeFollower } from './wake.ts';
import type * as LaterGates from './continue.ts';

let loading: Promise<typeof LaterGates> | undefined;

// Gates 4 to 8 need all of Stellar's XDR, which takes longer to load than the rest of the api together.
const laterGates = (): Promise<typeof LaterGates> => (loading ??= import('./continue.ts'));

/** For a process that will need every gate, so that its first payment does not wait for them to load. */
export const preloadPipeline = (): Promise<void> => laterGates().then(() => {});

/** The only way through the eight gates. */
export class TransactionPipeline {
  readonly #services: Services | WorkerServices;

  /** Without a sign queue, as in the api function, no intent gets past gate 3. */
  constructor(services: Services | WorkerServices) {
    this.#services = services;
  }

  /** Runs an intent until it must wait. Any job may be repeated, raced or cut off at any point. */
  execute(job: NewJob): Promise<StoredIntent>;
  execute(job: LaterGates.LaterJob): Promise<void>;
  async execute(job: NewJob | LaterGates.LaterJob): Promise<StoredIntent | void> {
    const services = this.#services;
    if (job.kind === 'stored' || job.kind === 'follow') {
      if ('sign' in services) return (await laterGates()).continueJob(services, job);
      return job.kind === 'stored' ? wake(services, job.intentId) : wakeFollower(services);
    }
    const { intent, repeated } = await admit(services, job);
    if (repeated || intent.status !== 'queued') return intent;
    if (intent.decision.result !== 'allow') return (await laterGates()).continueToApproval(services, intent);
    await wake(services, intent.id);
    return intent;
  }
}
