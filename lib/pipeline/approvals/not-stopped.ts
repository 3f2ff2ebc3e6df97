import { Refusal } from '../../core/refusal.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { stopOn } from '../stop.ts';

const CURES = {
  kill_switch: 'The operator has stopped all payments. It keeps waiting: repeat this once they run again.',
  agent_status:
    'The agent is paused, or not yet active. It keeps waiting: repeat this once the agent is active.',
};

/** An intent that a person lets go during a stop would be denied for good, so it stays where it is. */
export function assertNotStopped(state: Parameters<typeof stopOn>[0], intent?: AgentIntent): void {
  const stop = stopOn(state, intent);
  if (stop) throw new Refusal(409, 'stopped', CURES[stop]);
}
