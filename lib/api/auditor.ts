/** Whoever has an intent's x402 header can spend it, so no reply gives one to an auditor. */
export async function forAuditor(reply: Response): Promise<Response> {
  if (!reply.headers.get('content-type')?.includes('json')) return reply;
  const body = JSON.stringify(await reply.json(), (_, value: { intentHash?: unknown } | null) =>
    value?.intentHash === undefined ? value : { ...value, paymentHeader: undefined },
  );
  return new Response(body, reply);
}
