import { planOf } from './kinds.ts';
import type { AgentIntent } from './schema.ts';

export const windsDown = (intent: AgentIntent): boolean => planOf(intent).windsDown;
