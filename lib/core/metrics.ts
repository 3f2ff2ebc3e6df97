export type MetricName =
  // Counted as they happen.
  | 'IntentsAdmitted'
  | 'IntentsDenied'
  | 'IntentsConfirmed'
  | 'IntentsFailed'
  | 'EnvelopesExpired'
  | 'Signatures'
  | 'SignerRefusals'
  | 'Drift'
  // Measured by each sweep.
  | 'Sweeps'
  | 'Restored'
  | 'DeadLetters'
  | 'OldestUnfinishedSeconds'
  | 'OverdueEnvelopes'
  | 'PendingApprovals'
  | 'LowBalanceAgents'
  | 'LowBalanceChannels';

export type Metrics = (name: MetricName, value: number) => void;

export const noMetrics: Metrics = () => {};
