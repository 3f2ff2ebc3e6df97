/** The top of the OpenAPI document, in Markdown. */
export const OVERVIEW = `
- Times are RFC 3339 in UTC, and hashes are lower-case hex.
- An **amount** is a decimal string with at most 7 places, or a whole JSON number. Nothing is rounded: \`1.5\` unquoted, \`"1e3"\` and an eighth place get a 400. Replies use 7 places.
- An **asset** is \`"XLM"\` or \`"CODE:ISSUER"\`, and its code is case-sensitive. In a request, \`"USDC"\` and \`"EURC"\` mean Circle’s on the network in use. An issued code that spells \`xlm\` in another case is refused, because the Stellar SDK would change it into another asset.
- A **list** is newest first, and takes \`limit\` and \`cursor\`.
- An agent or an intent may have 16 **tags**, each of up to 64 characters and no comma. Filter with \`tag=team:research,env:live\`.
- A field or a query parameter that is unknown or given twice gets a 400, as does anything that looks like a secret key or a seed phrase.
- A body may have 64 KiB, an instruction 200 KiB, a policy or an agent 2 MiB, and a batch 4 MiB. More gets a 413.
- No valid credential gets a 401, the wrong role a 403, and what is out of the caller’s reach a 404. An approver for several owners chooses one with the header \`Purser-Owner\`, or gets 401 \`choose_owner\` with their list in \`owners\`.
- Each credential may make 6,000 requests a minute in each process, and then gets a 429 with \`Retry-After\`. On AWS, the gateway’s throttle is the overall limit.
- \`purser dev\` answers 408 when the headers take over 10 s, the body is silent for 5 s, or the two take over 60 s.
- After a 503 \`database_unavailable\`, a change may have taken effect all the same.
- Just after the database restarts, a request that would end an intent, such as a cancellation, may get a 503 \`signer_unavailable\`. Nothing is signed meanwhile, so try again.
- Errors follow RFC 9457. Each reply has an \`X-Request-Id\`, which the logs carry.
- On AWS, only a fifth of \`lambdaConcurrency\` may be requests that hold their reply for \`Prefer: wait=N\`. Others are answered at once, as if their wait had run out.

An **Idempotency-Key** for an intent belongs to one agent or task, and never expires. For creating an agent, a key, a task, a person, an invitation, a webhook or a channel, it belongs to one owner and one path, and a refused request does not use it up. A repeat within 24 hours and with the same credential gets the first reply, which is stored encrypted, with the same secret. Any other repeat gets 409 \`already_created\` with \`resourceId\`. Another body always gets 422 \`idempotency_mismatch\`.
`.trim();
