import { serveSandbox } from '../../../lib/sandbox/index.ts';
import { payeeAt } from './payees.ts';
import { ready } from './serve.ts';

// The sandbox, in a process of its own. Its options are the argument.

const { payees = 0, ...options } = JSON.parse(process.argv[2]);
const { url, sandbox } = await serveSandbox(options);
for (let n = 0; n < payees; n++) sandbox.fund(payeeAt(n));
ready(url);
