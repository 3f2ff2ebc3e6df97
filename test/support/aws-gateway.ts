import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { httpEvent } from './aws-events.ts';
import { Throttled } from './aws-lambda.ts';
import { resourcesOf } from './aws-template.ts';

function tokenBucket({ ThrottlingRateLimit: rate, ThrottlingBurstLimit: burst }) {
  let [tokens, at] = [burst, performance.now()];
  return () => {
    tokens = Math.min(burst, tokens + ((performance.now() - at) * rate) / 1000);
    at = performance.now();
    return tokens >= 1 && Boolean(tokens--);
  };
}

/** API Gateway on loopback, with the template's throttles: 429 past a route's rate, and 503 when Lambda is full. */
export async function startGateway({ template, functions }) {
  const [{ DefaultRouteSettings, RouteSettings = {} }] = resourcesOf(template, 'AWS::ApiGatewayV2::Stage');
  const settings = Object.entries({ $default: DefaultRouteSettings, ...RouteSettings });
  const buckets = Object.fromEntries(settings.map(([route, limits]) => [route, tokenBucket(limits)]));
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = (await text(request)) || undefined;
    const refuse = (status, message) => void response.writeHead(status).end(JSON.stringify({ message }));
    if (!(buckets[`${method} ${url}`] ?? buckets.$default)()) return refuse(429, 'Too Many Requests');
    try {
      const { host: _, ...passed } = headers;
      const reply = await functions.api.invoke(httpEvent(method, url, { headers: passed, body }));
      response
        .writeHead(reply.statusCode, reply.headers)
        .end(Buffer.from(reply.body, reply.isBase64Encoded ? 'base64' : 'utf8'));
    } catch (error) {
      refuse(error instanceof Throttled ? 503 : 500, 'Service Unavailable');
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    stop: () => server.close().closeAllConnections(),
  };
}
