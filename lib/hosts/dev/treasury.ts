import { OTHER_ACCOUNTS } from '../../kinds/pins.ts';
import { ownersIn } from '../settings/pins.ts';
import { practiceKey } from './practice.ts';
import type { LocalSettings } from './settings.ts';

/** The same on every start, so that a withdrawal survives a restart. */
export const PRACTICE_TREASURY: string = practiceKey('treasury').publicKey();

/** So that a withdrawal can be tried with no settings. Only on the built-in sandbox, whose money is worthless. */
export function withPracticeTreasury(settings: LocalSettings): LocalSettings {
  const { access, network, pipeline } = settings;
  if (network.horizonUrl || network.rpcUrl || pipeline.pins.treasury) return settings;
  const owners = ownersIn(access);
  const treasury = {
    byOwner: new Map(owners.map((ownerId) => [ownerId, PRACTICE_TREASURY])),
    accountOwners: new Map(owners.slice(0, 1).map((ownerId) => [OTHER_ACCOUNTS, ownerId])),
  };
  return { ...settings, pipeline: { ...pipeline, pins: { ...pipeline.pins, treasury } } };
}
