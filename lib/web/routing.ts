import type { Address, PageRoute } from './page.ts';
import { PAGES } from './pages/index.ts';

const PATTERNS = PAGES.map((route) => ({
  route,
  pattern: new RegExp(`^${route.path.replace('.', '\\.').replace(':id', '([\\w-]{1,64})')}$`),
}));

export function routeAt(method: PageRoute['method'], path: string): { route: PageRoute; id: string } | null {
  for (const { route, pattern } of PATTERNS) {
    const found = route.method === method && pattern.exec(path);
    if (found) return { route, id: found[1] ?? '' };
  }
  return null;
}

/** The page whose form posts to this path. */
export function pageOfForm(path: string): string | undefined {
  const found = routeAt('POST', path);
  return found?.route.page?.replace(':id', found.id);
}

/** Null unless it is one of these pages, so a form cannot send a browser elsewhere. */
export function addressFrom(href: string | undefined): Address | null {
  const [, path = '', search] = /^([^?]*)\??(.*)$/s.exec(href ?? '') ?? [];
  const found = routeAt('GET', path);
  if (!found || found.route.page) return null;
  const known = [...new URLSearchParams(search)].filter(([name]) => found.route.query?.includes(name));
  return { path, query: Object.fromEntries(known) };
}
