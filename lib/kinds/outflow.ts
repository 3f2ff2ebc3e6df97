import { planOf } from './kinds.ts';
import type { AgentIntent } from './schema.ts';

export const drawsOf = (intent: AgentIntent): ReadonlyMap<string, bigint> => planOf(intent).draws;

export const assetsOf = (intent: AgentIntent): readonly string[] => planOf(intent).assets;
