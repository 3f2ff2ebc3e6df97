import { hire, openPayee } from '../setup.ts';

// `maxTxAmount` binds each row, and `approvalThreshold` the whole file.
await hire('example-payroll', {
  limits: { USDC: { maxTxAmount: '200', dailySpendingLimit: '1000', approvalThreshold: '500' } },
  allowedDestinations: await Promise.all(['designer', 'translator', 'reviewer'].map(openPayee)),
});
