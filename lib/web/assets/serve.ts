import type { Context } from 'hono';
import { sha256 } from '../../core/hash.ts';
import { notFound } from '../../core/refusal.ts';
import { ASSET_NAMES } from './names.ts';

const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="8" fill="#17594a"/>' +
  '<path d="M11.5 24V9h6a4.5 4.5 0 010 9h-6" fill="none" stroke="#fff" stroke-width="3" stroke-linecap="round" stroke-linejoin="round"/>' +
  '<circle cx="21" cy="23.5" r="2" fill="#e9c46a"/></svg>';

interface Asset {
  text: string;
  type: string;
  etag: string;
}

const toAsset = (text: string, type: string): Asset => ({
  text,
  type: `${type}; charset=utf-8`,
  etag: `"${sha256(text)}"`,
});

const assets = new Map([['icon.svg', toAsset(ICON, 'image/svg+xml')]]);

async function load(wanted: string): Promise<Asset> {
  const name = ASSET_NAMES.find((known) => known === wanted);
  if (!name) throw notFound('file');
  // Loaded on demand, so that a cold start which serves only the API parses none of it.
  const { loadAsset } = await import('./load.ts');
  const asset = toAsset(await loadAsset(name), name.endsWith('.css') ? 'text/css' : 'text/javascript');
  assets.set(name, asset);
  return asset;
}

export async function serveAsset(c: Context): Promise<Response> {
  const name = c.req.param('name') ?? '';
  const { text, type, etag } = assets.get(name) ?? (await load(name));
  const headers = { etag, 'cache-control': 'no-cache' };
  if (c.req.header('if-none-match') === etag) return c.body(null, 304, headers);
  return c.body(text, 200, { ...headers, 'content-type': type });
}
