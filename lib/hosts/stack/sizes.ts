import type { Deployment } from './props.ts';

export interface Size {
  database: 'instance' | 'cluster';
  /** Availability zones with a NAT gateway, and with the planner's endpoints. */
  zones: number;
  backupDays: number;
  /** In days, and one of the periods that CloudWatch offers. */
  logRetention: number;
  requestsPerSecond: number;
  /** The Lambda quota that its queues count on, unless they are told. */
  usualQuota: number;
  /** The most invocations that its database can serve. `sharesOf` may allow fewer. */
  concurrency: number;
  replyConcurrency: number;
  apiConcurrency: number;
  /** Connections that one invocation may open. */
  poolSize: number;
  /** Connections by function, so that none can take another's. */
  connections: Record<string, number>;
}

export const SIZES: Record<Deployment['size'], Size> = {
  // The instance takes about 70 connections, beside those that RDS reserves.
  small: {
    database: 'instance',
    zones: 1,
    backupDays: 7,
    logRetention: 90,
    requestsPerSecond: 25,
    usualQuota: 10,
    concurrency: 6,
    replyConcurrency: 2,
    apiConcurrency: 14,
    poolSize: 2,
    connections: { api: 28, pipeline: 36, sweeper: 4 },
  },
  // Aurora allows 2,000 where it may scale down to 0.5 ACU.
  production: {
    database: 'cluster',
    zones: 2,
    backupDays: 35,
    logRetention: 400,
    requestsPerSecond: 500,
    usualQuota: 1000,
    concurrency: 100,
    replyConcurrency: 10,
    apiConcurrency: 240,
    poolSize: 4,
    connections: { api: 960, pipeline: 960, sweeper: 16 },
  },
};

/** AWS's Free plan refuses more than this. */
export const FREE_PLAN_BACKUP_DAYS = 1;

export const backupDaysOf = ({ backupDays, size, network }: Deployment): number =>
  backupDays ?? (size === 'small' && network !== 'pubnet' ? FREE_PLAN_BACKUP_DAYS : SIZES[size].backupDays);
