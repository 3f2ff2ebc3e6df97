import type { Handler } from 'hono';
import { restoreNotice } from '../operator/hold.ts';
import { refuseAfterReset } from '../operator/network-reset.ts';
import type { Services } from '../pipeline/services.ts';
import { readDeployment } from '../db/deployment.ts';
import { databaseUnavailable } from '../http/problem.ts';

/** Any query is let be: monitors add one to get past caches. */
export const serveHealth =
  (services: Services): Handler =>
  async (c) => {
    const deployment = await readDeployment(services.db.sql).catch(() => {
      throw databaseUnavailable();
    });
    refuseAfterReset(deployment);
    // Not an error: a load balancer must go on sending the operator's requests here.
    const reason = restoreNotice(deployment);
    return c.json(reason === null ? { status: 'ok' } : { status: 'held', reason });
  };
