/** Of the routes by which an agent spends, what their schemas cannot say. */
export const SPENDING: Record<string, string> = {
  'POST /v1/agents/:id/intents': `
A 200 comes once the intent is final, waits for a person or has a payment header: read its \`status\`. It is refused with 400 \`invalid_intent\`, 403 \`policy_denied\` with \`rule\` and \`intentId\`, 409 \`duplicate_reference\` with \`intentId\` unless another agent took it, or 429 \`too_many_approvals\`.

\`too_many_approvals\` stores nothing, and does not count toward the automatic pause. Its \`Retry-After\` is 300 s when 100 wait, or the end of an hour of 200 requests, to which cancelling gives none back. An intent that was admitted earlier and must ask beyond a bound is cancelled with that code.

**payment.** \`asset\` may be left out if the agent is allowed only one. A payee’s name may be in any case, and a \`reference\` is case-sensitive. Without a \`memo\`, the intent hash is the memo. A \`C…\` destination needs the asset’s contract to be deployed.

**payWith.** The intent hash covers the path, which runs only through XLM and allowed assets, since the issuer of any other could quote low and then take all of \`max\`. A payee’s limits bind both what it gets and what that costs. It does not work to or from a contract. With Horizon’s quote, it fails unsigned with \`price_above_max\` or \`no_path\`. With no quote, it trades directly, \`simulation.warnings\` has \`price_unknown\`, and it may fail on the ledger with \`op_over_source_max\` or \`op_too_few_offers\`.

**uri.** A link with no \`network_passphrase\` is for the public network. Its \`msg\` and \`origin_domain\` are dropped. A \`tx\` link, a \`callback\`, an \`origin_domain\` with no signature and a parameter given twice are refused.

**mpp.** It pays a \`charge\` by the method \`stellar\`, which the seller submits, and opens no payment channel. The header lasts until the challenge ends at the latest. Where the seller pays the fee, it works as x402 does. Otherwise the header holds a whole transaction of the agent’s own account, which sends nothing else until that is settled or over. An agent with an account contract cannot pay such a seller.

**contract_call.** Integers are strings, \`bytes\` are hex, and a \`map\` is a list of \`{ "key", "value" }\` in ascending order of key. A struct is a map with symbols as keys. Arguments may take 16,384 characters as JSON, and XDR is never accepted. An allowance’s destination is its spender. An address is judged at any depth of the arguments, as a map’s key, and spelled out as a string or its bytes. A call that would create a contract, or authorise a value of no listed type, gets 422 \`unsupported_authorisation\`. Its bid and its resource fee both count toward \`dailyFeeLimit\`.

**x402.** The first offer in an allowed asset on \`stellar:pubnet\`, \`stellar:testnet\` or \`stellar:sandbox\` is taken, and the seller must pay the fee. The header repeats up to 8 KiB of the seller’s \`resource\` and \`extensions\`, less any part that holds a key, and has a \`payment-identifier\` if one is required. It lives for one ledger in each 6 s of the seller’s time-out, and 50 at most. The intent is \`confirmed\`, with no \`txHash\`, once its nonce is used, and \`expired\` if it never is. The chain keeps a nonce for about a day, or an hour on testnet. After a longer outage the account’s history decides, and if that has a gap the intent keeps its reservation. \`simulation.warnings\` has \`facilitator_fee\` above 50,000 stroops, which the reference facilitator refuses by default. That facilitator knows only the public networks.`,

  'POST /v1/agents/:id/intents/check': `
The signer’s ceilings are not checked. \`wouldFail\` is null if the ledger would take it now, or if it is denied. Its code may also be \`duplicate_reference\` or \`too_many_approvals\`.`,

  'POST /v1/agents/:id/payments': `
A payment repeats an earlier one with the same idempotency key or \`reference\`. It also repeats one with the same payee, asset and amount that is unfinished, or was confirmed or rejected in the last 24 hours. Payees that share an address are told apart only by the memos in the policy. A purchase repeats only a purchase, by its \`resource\` and payee, and gets the earlier header while that is valid.`,

  'GET /v1/intents/:id': `
An intent reserves its amount until it is final. It can be cancelled while it is queued, waits for a person or is a dead letter. The types \`withdrawal\`, \`close\`, \`recovery_signer\`, \`open_trustlines\`, \`sponsorship\`, \`registry\` and \`upkeep\` are made by the owner or by Purser.

\`intentHash\` is the SHA-256 of \`purser/intent/1\`, a newline, and \`{ agentAddress, agentId, intent, intentId, network }\` as JSON with sorted keys and no spaces. \`network\` is the passphrase. In \`timings\`, \`queue\` is the wait between gates, and a person’s time counts in \`authorise\` or \`sign\`.

| \`waitingFor.code\` | It waits for |
| - | - |
| \`worker\`, \`signer\` | The pipeline to take it up, or the signer to answer. The reply that admits it always says \`worker\`. |
| \`lane\` | A lane. \`ahead\` counts the agent’s own intents before it. |
| \`hold\` | The end of a hold or a restore |
| \`funds\` | A deposit, or to see what earlier payments leave |
| \`ledger\` | Proof of its envelope, or a server that is down or over 45 s behind |
| \`approval\`, \`signature\`, \`seller\`, \`retry\` | An approver, the owner’s wallet, the seller, or a person to retry it |

| \`error.code\` | It failed because |
| - | - |
| \`insufficient_balance\` | The balance, less the reserve and liabilities, does not cover the amount and the fee |
| \`no_trustline\`, \`not_authorized\` | The agent cannot send this asset |
| \`destination_not_found\`, \`below_reserve\` | There is no such account, or too little XLM to create it |
| \`destination_no_trustline\`, \`destination_not_authorized\`, \`destination_line_full\` | The payee cannot receive this asset |
| \`memo_required\` | The payee demands a memo (SEP-29) |
| \`self_payment\` | The payee is the agent’s own account |
| \`issuer_not_found\`, \`trustline_not_empty\`, \`own_asset\` | The trustline cannot be changed so |
| \`source_not_found\`, \`key_not_authorized\` | The agent’s account is gone, or its key was removed from it |
| \`contract_failed\`, \`needs_other_signature\`, \`authorisation_changed\`, \`resource_fee_too_high\` | The call cannot be made as it was judged |
| \`account_contract_refused\` | The agent’s account contract does not allow it |
| \`signer_…\` | The signer refused, as with \`signer_approval_used\` for a signed approval that is spent |
| \`op_…\`, \`tx_…\` | The ledger refused it after simulation had passed. Only these cost a fee. |`,

  'POST /v1/intents/:id/envelope': `
An intent waits for this with no lane, for up to \`approvals.expiresAfterSeconds\`. The policy runs again, and the envelope is then live for \`WALLET_TIMEOUT_SECONDS\`. If it expires unsigned, the intent waits again. A wallet that follows the SEP-7 link submits by itself, and Purser finds it on the ledger.`,

  'POST /v1/intents/:id/signature': `
It must be signed by the account’s own key. The first agent that an account signs for has that account for good, and a signature for a second gets 409 \`address_taken\`.`,

  'POST /v1/agents/:id/batches': `
Up to 20 rows may have \`payWith\`, and an agent’s open batches may have 20,000 rows together. A refusal’s \`rows\` are all that keep it from being admitted. Each has the code \`invalid_intent\`, \`policy_denied\`, \`duplicate_reference\` or, with \`refuseRepeats\`, \`duplicate_payment\`. Under one batch reference, a row with another amount is still the same payment.

The amount from which approvals are signed applies to the total. If a vote is withdrawn or the policy tightens, the rows that are not yet signed ask again, together. A denied batch counts once toward the automatic pause, and so do all its failed rows.

Webhooks get one \`approval.requested\`, and \`batch.waiting\` at most once a day. A row sends only \`intent.confirmed\`, \`.failed\`, \`.denied\` and \`.dead_letter\`, and none of these to Slack.`,

  'POST /v1/agents/:id/batches/check': `
It reads accounts for 8 seconds at most, and on Horizon only the first 1,000. Payments to or from a contract are unchecked. It warns of look-alikes, a payee with several rows, repeats of the last 24 hours, new memos and new payees. Addresses look alike when four of their end characters match, or five or six among many, where chance would bury a forgery in warnings.`,

  'POST /v1/agents/:id/instructions': `
A 200 comes once the status is no longer \`planning\`. \`error\` names the first proposal that was refused. Keys and seed phrases become \`[redacted]\` in \`context\`, and get a 400 in \`instruction\`. It is refused with 403 \`policy_denied\` if the agent is not active or the kill switch is on, 409 \`too_many_instructions\` if 100 are in planning, and 501 \`no_model\`. A failed one can be sent again under a new key.`,

  'GET /v1/intents/:id/instruction': `
The intent’s \`untrustedValues[].item\` counts into \`context\` from 0, and is null if no item holds the value. The field \`repeat\` there means that it repeats a recent payment. One instruction’s proposals do not repeat each other.`,

  'POST /v1/agents/:id/schedules': `
An agent may have 50 active. \`cron\` has five fields: minute, hour, day, month and weekday. \`L\` is a month’s last day, and \`MON#1\` its first Monday. With both a day and a weekday, either one matches. \`timeZone\` is an IANA name. A run starts at the first sweep after its time, and makes one intent whatever crashes.

- A time that the clocks skip runs as they jump. One that they repeat runs the first time, but an hourly schedule runs in both.
- Each run adds its time to the \`reference\`, which may have 110 characters: \`rent/2027-03-01T08:00Z\`.
- A run is skipped if the last one’s intent is on its way or a dead letter, if the payee’s name is gone, or if another agent has paid that reference to the payee. An intent that waits for a person holds up no run.
- With \`forbidSelfApproval\`, whoever set it cannot approve its runs.
- It is cancelled when its key is revoked or expires, or its agent is deactivated. An owner’s schedule outlives a change of \`API_KEYS\`, and an agent cannot cancel it.`,

  'POST /v1/agents/:id/tasks': `
Tasks nest five deep. An agent may have 1,000 active, with 100 under any one, and they share one rate limit. A task’s key cannot change trustlines, set schedules or send instructions. What a contract takes under an earlier allowance counted against whoever gave that.

A task ends after 30 days at most, or when the key that started it expires, is revoked or is rotated out. An intent that is already signed may still land, and an allowance lasts until its own expiry.`,

  'POST /mcp': `
It takes only an agent’s key, in development mode too, and speaks the 2025 and 2026-07-28 protocols. Another site’s \`Origin\` gets a 403, and a JSON-RPC batch a 400. Bad arguments, such as an amount without quotes, are a tool’s error.`,
};
