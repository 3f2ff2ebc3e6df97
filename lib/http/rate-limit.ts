import type { Context } from 'hono';
import RateLimiterMemory from 'rate-limiter-flexible/lib/RateLimiterMemory.js';
import { Refusal } from '../core/refusal.ts';

export type RateLimit = (credentialId: string) => Promise<void>;

interface Connection {
  requestContext?: { http?: { sourceIp?: string } };
  incoming?: { socket: { remoteAddress?: string } };
}

/** What a caller with no credential is counted by: API Gateway's word or the socket's, never a header's. */
export function addressOf(c: Context): string {
  const { requestContext, incoming } = (c.env ?? {}) as Connection;
  return `address:${requestContext?.http?.sourceIp ?? incoming?.socket.remoteAddress}`;
}

/** Counts in this process alone. It keeps one caller from crowding out others; the budget guards the money. */
export function createRateLimit(perMinute: number): RateLimit {
  const limiter = new RateLimiterMemory({ points: perMinute, duration: 60 });
  return async (credentialId) => {
    if (perMinute === 0) return;
    const { consumedPoints, msBeforeNext } = await limiter.penalty(credentialId);
    if (consumedPoints <= perMinute) return;
    const retryAfterSeconds = Math.max(1, Math.ceil(msBeforeNext / 1000));
    throw new Refusal(429, 'rate_limited', `One caller may make ${perMinute} requests a minute.`, {
      retryAfterSeconds,
    });
  };
}
