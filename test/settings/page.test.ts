import { expect, test } from 'vitest';
import { propsSchema } from '../../lib/hosts/stack/props.ts';
import { STACK_SETTINGS } from '../../lib/hosts/stack/catalogue.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { SERVER_SETTINGS } from '../../lib/hosts/settings/catalogue.ts';
import { keyOf, PATH, settingsPage } from './page.ts';

const variables = Object.values(SERVER_SETTINGS).flatMap((section) => Object.entries(section));

test('the page of settings is current', async () => {
  await expect(await settingsPage()).toMatchFileSnapshot(PATH);
});

test('it has each key of a deployment, once', () => {
  const shared = variables.flatMap(([name, setting]) => keyOf(name, setting) ?? []);
  expect([...shared, ...Object.keys(STACK_SETTINGS)].toSorted()).toEqual(
    Object.keys(propsSchema.shape).toSorted(),
  );
});

test('each default that it shows is the real one', () => {
  const shown = variables.filter(([, { byDefault }]) => byDefault !== undefined);
  const env = Object.fromEntries(shown.map(([name, { byDefault }]) => [name, byDefault]));
  const oidc = { OIDC_ISSUER: 'https://id.example.com', OIDC_AUDIENCE: 'purser' };
  const { OIDC_ALGORITHM, ...rest } = env;
  expect(shown.length).toBeGreaterThan(15);
  expect(readLocalSettings(rest)).toEqual(readLocalSettings({}));
  expect(readLocalSettings({ ...oidc, OIDC_ALGORITHM })).toEqual(readLocalSettings(oidc));
});
