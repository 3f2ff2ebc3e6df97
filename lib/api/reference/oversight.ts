/** Of the routes by which owners, approvers and the operator oversee, what their schemas cannot say. */
export const OVERSIGHT: Record<string, string> = {
  'POST /v1/agents': `
It waits up to 10 s for the agent to be ready, or 18 s with \`fundedBy\`. An agent is \`provisioning\` while its key is made, \`unfunded\` until its account exists, and then \`active\`. Its \`signer\` and its address never change. \`managed\` keys are in KMS, or in the data folder under \`purser dev\`.

With \`fundedBy\`, both agents must be \`managed\`, and the funder active and not sponsored itself. It holds 1 XLM for the account, and 0.5 for the recovery key and for each trustline. Fees count toward the agent’s own \`dailyFeeLimit\`. An MPP charge whose seller does not pay the fee needs the agent’s own XLM.`,

  'PATCH /v1/agents/:id': `
Deactivation is final, and cancels its waiting intents. \`pause.code\` is \`paused_by_person\`, \`repeated_failures\`, or \`drift\`, which replaces an earlier cause. A capability that is taken away goes at once, and a new one waits for the policy delay, apart from any change of policy.`,

  'PUT /v1/agents/:id/policy': `
\`If-Match\` is honoured. A policy may have 100 assets, 20,000 allowed and 20,000 blocked destinations, 1,000 payees with limits, 10 shared budgets, and 200 contracts of 100 functions each. An \`approvalThreshold\` of \`"0"\` sends every payment for approval. \`allowedAssets\` binds trustlines too. A payee’s limits leave other assets unlimited. An amount is spent at the time that its ledger closed. Of several limits, a denial names the one that refills last.

Rules run in the order \`kill_switch\`, \`agent_status\`, \`type\`, \`max_amount\`, the agent’s day and month, \`fee_limit\`, \`asset\`, \`destination\`, \`contract\`, and the other limits.

With a policy delay, a change gets a 202 and waits if it has any of these:

- A new type, asset, contract or function, or an address that is no longer blocked.
- A limit or a threshold that rises or goes, limits for a new asset, or leaving a shared budget.
- A new payee or name, a name pointed elsewhere, or a payee’s memo that changes or goes.
- A higher \`trustedUpTo\`, or any change at an address that keeps one.
- Removing a payee that has a memo, if \`unknownDestination\` would then let it be approved with any memo, or if one such payee is left at its address. Block the address, or its \`M…\` form, to stop it at once.
- \`unknownDestination\` no longer \`deny\`, fewer approvers, longer approvals, self-approval, or a later automatic pause.`,

  'POST /v1/agents/:id/policy/replay': `
It judges the last 10,000 intents in order, or the \`last\` N, with running totals. What the draft admits is held until the intent really ended, and is spent if it was confirmed. A denied intent that the draft admits counts as paid. Each keeps the address and memo that it had, and the agent’s capabilities are today’s.`,

  'PUT /v1/budgets/:id': `
An owner may have 1,000, five deep. With a policy delay, raising or removing a limit or leaving a parent gets a 202 with \`pending\`, and any later change takes its place. A budget that is deleted and made again keeps what it had spent. \`budget.low\` comes once in each window, and for a total once more if you raise it.`,

  'PUT /v1/agents/:id/top-up': `
An agent has one rule, and need not be sponsored. A rule that would make a loop gets 409 \`top_up_loop\`. The payment is submitted as whoever set the rule, and the rule stops with their key. A paused agent is not topped up.

What the payer may not or cannot pay makes no intent, and is looked at again each minute. After one that is rejected, expires or fails, the next waits an hour, or until the rule is set again. A shortfall is paid once: the next top-up needs a newer balance from the ledger.`,

  'GET /v1/approvals/:id': `
A pending approval is judged and simulated afresh. \`wouldFail\` may also have the code \`policy_denied\`, and approving stays possible.

\`risks\` compares it with the last 10,000 confirmed intents, in equal shares for the caller’s agents. \`lookalike_address\` means four or more shared characters at the ends, not counting the first two, with a payee or an address that was paid. \`first_payment\` means that none of those agents has paid it.`,

  'POST /v1/approvals/:id/approve': `
It is refused with 409 \`hash_mismatch\`, \`already_decided\` or \`already_voted\`, 410 \`approval_expired\`, 403 \`self_approval\`, \`key_too_new\` or \`signature_required\`, or 400 \`invalid_signature\`. If the quorum has been lowered, any voter can finish by approving again.

A \`stellar\` signature is in base64. A \`passkey\` signature is in base64url, and needs user verification. The signer honours either until an hour after the approval would have expired, for one source account and sequence number. If something else uses that number, the approvers are asked again, or a batch’s row fails and its retry asks them.`,

  'POST /v1/keys/:id/rotate': `
The old key and its sessions work until \`oldKeyExpiresAt\`, 30 days at most. A further rotation can shorten that time but not extend it, so a grace of 0 ends every earlier key. A revoked or expired key cannot be rotated.`,

  'DELETE /v1/keys/:id': `
With \`Prefer: return=representation\` it lists what it ended. Past the first 1,000, or just after the database has restarted, intents are cancelled as they come up. A live envelope may still land, and is not built again. A key that merely expires cancels only its schedules.`,

  'POST /v1/people': `
A subject is one person’s: a second gets 409 \`name_taken\`. An invitation works for whoever holds it, and enrols an ES256 or Ed25519 passkey that is unlocked by a PIN, face or finger.`,

  'POST /v1/webhooks': `
An owner may have 10, and add 50 an hour. No route edits or disables one, so a key cannot silence it unannounced: to change a secret, add a new webhook and delete the old. Without the right encryption key, this answers 503 \`encryption_key_unreadable\` or \`encryption_key_wrong\`.

An event’s \`data\` has \`agentId\`, \`agentName\` and \`sequence\`. Where they apply it has \`intentId\`, \`intent\`, \`intentHash\`, \`rule\`, \`txHash\`, \`error\`, \`approvalId\`, \`approvalUrl\`, \`batchId\`, \`batch\`, \`counts\`, \`budget\`, \`limit\`, \`low\`, \`deposit\`, \`instructionId\`, \`scheduleId\`, \`policyChangeId\`, \`loosens\`, \`effectiveAt\`, \`keyId\`, \`role\` and \`subject\`. Events of the kill switch and the hold go to every owner, with only a \`sequence\`. \`webhook.removed\` has \`webhookId\` and \`removedBy\`, and goes only to the deleted webhook, whatever its \`events\`, after what was pending. The \`slack\` format shows names, memos and reasons as plain text.

A delivery is stored with the change that it tells of, so a crash loses none. After a failure or a redirect it is tried again in 5 seconds, 5 and 30 minutes, and 2, 5, 10, 14, 20 and 24 hours, each at the next sweep. A \`Retry-After\` pauses the whole webhook, for a day at most, and a 429, 502, 504 or time-out without one pauses it for 5 seconds. It then gets one delivery a sweep, and one more for each success. \`policy.change_pending\`, \`access.granted\` and \`webhook.removed\` pass any backlog, but the policy delay does not wait for a receiver that is down.`,

  'POST /v1/agents/:id/withdrawals': `
Its fees are apart from the agent’s, up to 5 XLM in a UTC day. It waits for payments in flight that need the same balance, and an agent’s key cannot cancel it. An owner with no treasury gets 409 \`no_treasury\`.`,

  'POST /v1/agents/:id/close': `
| It answers or fails with | Do |
| - | - |
| \`not_deactivated\` | Deactivate the agent. |
| \`destination_no_trustline\`, \`destination_line_full\` | Let the treasury take that asset, and close again. |
| \`account_not_empty\` | Someone else has used the account. Use the recovery key. |
| \`too_many_assets\` | One transaction can remove 49 trustlines. Use the recovery key. |
| \`not_tombstoned\` | Wait for the registry, since a closed account could never sign its tombstone. |
| \`funds_in_contract\` | Empty the account contract. |
| \`own_wallet\` | Close the account in its owner’s wallet. |
| \`is_funder\` | Close the agents that it funds. |`,

  'GET /v1/agents/:id/statement': `
For a spreadsheet, add \`format=csv\` or send \`Accept: text/csv\`. A line belongs to the day on which its ledger closed, and a payee has the name that it had then. A failed transaction’s fee is listed, and a channel’s is not. An account contract’s XLM and allowed assets are covered from its link on, with \`heldBy\` (\`held_by\` in CSV).

One reply holds 500 agents, 5,000 transactions and about 5 MB at most. For more, give a \`limit\` and follow \`nextCursor\`, or a CSV’s \`Link\` header. Each page opens with the last one’s closing balances, and an agent’s first page has its warnings.

| Warning | Means |
| - | - |
| \`ends_early\` | The period goes on past what has been read. |
| \`starts_late\` | The account is older than its agent. The opening balance is that of the time named. |
| \`gap\` | Lines between the times named are missing. Later balances are right. |
| \`not_read\` | The account does not exist yet, or has not been read yet. |`,

  'GET /v1/spend': `
A payee is its name at the time, or else its address. A wallet’s account counts as yours once it has signed for its agent. \`warnings\` has \`ends_early\` while a confirmed payment is yet to be read, and \`gap\` where history is missing. A report holds up to 50,000 rows and about 5 MB.`,

  'GET /v1/agents/:id/deposits': `
What came during a gap in the history is not listed. For deposits under 1, an owner gets 30 events an hour for each asset and power of ten. For assets that are not allowed, it gets 30 in all.`,

  'GET /v1/agents/:id/registry': `
While there is an \`obstacle\`, Purser looks again within five minutes. An intent that fails all the same is tried again after an hour.

| \`obstacle.code\` | Do |
| - | - |
| \`insufficient_balance\` | Send XLM to the agent’s account. |
| \`fee_limit\` | Raise \`dailyFeeLimit\`, or wait a day. Anchors stop at half of what rent leaves of it, and tombstones ignore it. |
| \`resource_fee_too_high\` | Restore the registry, or raise \`MAX_RESOURCE_FEE\`. |
| \`contract_failed\` | Check that \`REGISTRY_CONTRACT_ID\` is a registry on this network. |`,

  'PUT /v1/agents/:id/contract': `
Purser checks that the contract grants this agent’s key, has another owner, and refuses a payment as an AgentAccount does. Only \`wasmHash\` proves which code it runs. The agent is \`unfunded\` until it has both the link and some XLM of its own.`,

  'PUT /v1/kill-switch': `
An intent that waits for a person, or is a dead letter, is denied if it is approved or retried meanwhile. One that is \`signing\` is not sent, and is denied once its envelope has expired, unless the switch is released first. One that is \`submitted\` is not sent again.`,

  'PUT /v1/hold': `
A held intent uses no try, and counts toward no automatic pause. The alarm on the oldest unfinished intent still fires, so that a hold is not forgotten.`,

  'POST /v1/intents/:id/match': `
Each payment in a transaction answers for one intent.`,

  'POST /v1/reconcile': `
With no restore and no hold it answers 409 \`not_held\`. If the signer’s memory was lost too, a schedule’s run that is like a forgotten transaction is skipped.`,
};
