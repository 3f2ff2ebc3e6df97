import { lockKillSwitch, recordForDeployment } from '../db/deployment.ts';
import { announceToAll } from '../webhooks/outbox.ts';
import type { Services } from '../pipeline/services.ts';
import { hurryQueued } from '../pipeline/wake.ts';
import type { Actor } from '../db/chain.ts';

export async function setKillSwitch(
  services: Services,
  actor: Actor,
  engaged: boolean,
  reason: string | null,
): Promise<void> {
  const event = engaged ? 'kill_switch.engaged' : 'kill_switch.released';
  const announce = await services.db.transaction(async (tx) => {
    await lockKillSwitch(tx);
    await recordForDeployment(
      tx,
      actor,
      { event, details: { reason } },
      { killSwitch: engaged, killSwitchReason: reason },
    );
    return announceToAll(services, tx, event);
  });
  services.log.warn(event);
  if (engaged) await hurryQueued(services);
  await announce();
}
