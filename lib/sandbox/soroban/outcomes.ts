import type { HostChange } from './storage.ts';

export interface Simulation {
  error?: string;
  events?: string[];
  results?: { auth: string[]; xdr: string }[];
  transactionData?: string;
  minResourceFee?: string;
  stateChanges?: object[];
}

export interface Execution {
  operationResult: string;
  returnValue?: string;
  error?: string;
  events: string[];
  diagnosticEvents: string[];
  changes: HostChange[];
  fees: { nonRefundable: string; refundable: string; rent: string };
}
