import { Hono } from 'hono';
import { readForm } from './browser.ts';
import { assertOwnPage, localPath } from './site.ts';
import { navigate, type Parts } from './steps.ts';
import { keyProof } from './proof.ts';

export function keySteps({ access, browser }: Parts): Hono {
  return new Hono()
    .post('/sign-in/key', async (c) => {
      assertOwnPage(c, access);
      const form = await readForm(c);
      const next = localPath(form.next);
      return navigate(c, next, async () => {
        await browser.signIn(c, keyProof(typeof form.key === 'string' ? form.key.trim() : ''));
        return next;
      });
    })
    .post('/sign-out', async (c) => {
      if (await browser.session(c)) {
        await browser.authoriseChange(c);
        await browser.signOut(c);
      }
      return c.redirect('/sign-in', 303);
    });
}
