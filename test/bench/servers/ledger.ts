import { serveSandbox } from '../../../lib/sandbox/index.ts';
import { ready } from './serve.ts';

// The sandbox, in a process of its own. Its options are the argument.

ready((await serveSandbox(JSON.parse(process.argv[2]))).url);
