import * as z from 'zod';

export const rpcSchema = z.looseObject({ jsonrpc: z.literal('2.0') }).describe('A JSON-RPC result or error.');
