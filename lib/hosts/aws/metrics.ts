import type { Metrics } from '../../core/metrics.ts';

export const METRIC_NAMESPACE = 'Purser';
export const METRIC_DIMENSION = 'Deployment';

/** Lambda prefixes what goes through `console`, and CloudWatch wants the line to be JSON alone. */
export const writeLine = (line: string): void => void process.stdout.write(`${line}\n`);

/**
 * CloudWatch's embedded metric format: a log line that becomes a data point. Zeros are left out,
 * since a metric is billed by the hours in which it has data; the alarms read silence as zero.
 */
export function createEmfMetrics(deployment: string, write: (line: string) => void = writeLine): Metrics {
  return (name, value) => {
    if (value === 0) return;
    const metric = { Name: name, Unit: name.endsWith('Seconds') ? 'Seconds' : 'Count' };
    const directive = { Namespace: METRIC_NAMESPACE, Dimensions: [[METRIC_DIMENSION]], Metrics: [metric] };
    const _aws = { Timestamp: Date.now(), CloudWatchMetrics: [directive] };
    write(JSON.stringify({ _aws, [METRIC_DIMENSION]: deployment, [name]: value }));
  };
}
