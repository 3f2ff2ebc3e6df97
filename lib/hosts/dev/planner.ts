import type { PlanReply } from '../../model/messages.ts';
import { createPlanner } from '../../model/planner.ts';
import { loadProvider } from '../../model/providers/load.ts';
import { type ModelSettings, readModelSettings } from '../../model/settings.ts';
import type { Logger } from '../../core/log.ts';
import type { ExecutionQueue, MessageHandler } from '../../queue/queue.ts';
import { type Environment, SettingError } from '../settings/read.ts';

/** lib/model sits below the settings, so its errors have their form but not their class. */
export function readLocalModelSettings(env: Environment): ModelSettings | null {
  try {
    return readModelSettings(env);
  } catch (error) {
    const [setting = '', ...problem] = (error as Error).message.split(': ');
    throw new SettingError(setting, problem.join(': '));
  }
}

export async function createLocalPlanner(
  settings: ModelSettings,
  replies: ExecutionQueue<PlanReply>,
  log: Logger,
  stopping: AbortSignal,
): Promise<MessageHandler> {
  const provider = await loadProvider({ ...settings, signal: stopping });
  return createPlanner({
    provider,
    template: settings.template,
    log,
    // A call that stopping cut short is no answer: the next start asks again.
    replies: { send: async (reply) => (stopping.aborted ? undefined : replies.send(reply)) },
  });
}
