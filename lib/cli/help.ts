import type { Command } from 'commander';

/** What `--help` says of a command below its options, in paragraphs. The manual leaves these details to it. */
const NOTES: Record<string, string[]> = {
  '': [
    'credentials.json is { "url": "https://purser.example.com", "apiKey": "THE_KEY" }, under XDG_CONFIG_HOME if that is set. If it has a url, its key is sent to no other server.',
    'An agent’s name, in any case, serves wherever its id does. A command that asks first needs --yes where there is no terminal. One that pays or creates prints its idempotency key first, so that it can be repeated safely. Results go to standard output, and all else to standard error. Control and invisible characters in anyone’s text are printed as escapes, such as \\u202e.',
  ],
  pay: [
    'With --check, it exits 0 if the payment would go through or go to a person, 3 if it would be denied or fail, and 6 if the ledger could not tell.',
    "A file may be separated by commas, semicolons or tabs. Title lines and empty rows are skipped. So are other columns, unless one looks like a misspelt memo, asset or reference. The command follows the batch for ten minutes, or until it waits for a person or for funds, which --wait waits for too. It exits 0 only if every row is paid. It refuses:\n- 1,000, and 1.000 unless other rows are like 12.50: give --decimal-mark.\n- $ in a row that does not pay USDC, and € in one that does not pay EURC.\n- An id such as 1.2E+17, 42.0 or 1234567890123450, as a spreadsheet keeps 15 digits. If it is right, put ' before it.\n- A row like a payment of the last 24 hours, without --allow-repeats.\n- A row that was sent before with another amount, memo or asset.",
    'Without --reference, a file goes on with a payout to the same payees that is open or under 12 hours old. If one from the last 45 days had any of them, it stops and asks for a name. Rows with a reference of their own need none.',
  ],
  call: [
    'The types are bool, address, symbol, string, bytes (in hex), u32, i32 and so on to i256, timepoint and duration. void has no value. A vec or a map is JSON, such as {"type":"vec","value":[{"type":"u32","value":1}]}.',
  ],
  'instructions send': ['It exits 3 if it made no intent, or if one was not paid. Others may have been.'],
  'policy apply': [
    'The file is JSON or YAML in UTF-8, up to 2 MiB, and "policy show" prints one to start from. Amounts and memos keep the digits that you wrote, quoted or not. What it leaves out returns to the default. If someone changes the policy meanwhile, nothing is applied.',
  ],
  apply: [
    'The file is read as "policy apply" reads one. A field that is left out returns to its default. No agent is deleted or resumed, and a deactivated one’s name is refused. A payee’s limits bind each agent separately.',
    'A policy or budget that loosens waits for the policy delay, and meanwhile counts as applied. A waiting change that the file does not ask for is cancelled.',
    'A webhook is known by its URL, and urlEnv names a variable that holds a secret one. If its format or events differ, or it is disabled, it is replaced and has a new secret.',
    'The keys file has a line of JSON for each key or secret. To read one:\njq -r \'select(.agent == "scout-1").apiKey\' keys.jsonl',
  ],
  'approvals approve': [
    'The vote covers the hash that was shown. For a signed approval, the message is rebuilt from what was shown, and nothing else is signed.',
  ],
  sign: [
    'First install the USB transport, which is a native package:\nnpm install --no-save @ledgerhq/hw-transport-node-hid-noevents',
    "It checks the envelope against the intent before the device sees it. --account N is the path 44'/148'/N'. A contract call goes to the device whole, never as a hash, so it fails if the device’s Stellar app cannot show it.",
  ],
  'audit verify': [
    'An export of all agents starts with a line that lists their chains, and --head is then that export’s own. The deployment’s chain is not anchored: check it with --no-registry and --head.',
    'Against a registry, "rewritten" means that an anchor has another head or policy than the file. "cut_off" means that an anchor is past the file’s end: export again, in case the file is only older. It also fails if the agent has no anchor there.',
  ],
  'contracts deploy': [
    'The first deployment on a network asks twice, because creating a contract can be priced only once its code is uploaded. The deployer keeps no power over a registry. An account’s owner and its link to an agent can never be changed.',
  ],
  'contracts deploy account': ['Payees that are blocked, or that have a memo, are left out.'],
  'contracts grant': [
    'Today’s spending still counts. After "revoke", give --key, --limit and --payee. An owner with several signers calls the contract from a wallet instead.',
  ],
  'contracts revoke': ['This also stops x402 payments that are already signed.'],
  'contracts tombstone': [
    'Any key that signs for the agent’s account will do, and its own account pays the fee. Do it before "purser recover" merges the agent’s account.',
  ],
  hold: ['It exits 4 if an envelope is still live after --wait seconds.'],
  'lanes add': [
    'Each channel keeps 2 XLM in reserve. A pinned recovery key is added to each, and --xlm must then be at least 3.5. The channel’s own key is switched off. Purser’s key gets weight 1, enough to pay fees, and yours gets weight 2, which a payment or a merge needs. Your key never leaves this machine.',
    'The addresses are printed first. If this is interrupted after the transaction lands, give them to "lanes register".',
  ],
  'lanes register': [
    'The recovery key can rescue such a channel only if you add it, with a weight that meets the high threshold.',
  ],
  recover: [
    'It first removes every other signer of every account. It then sends each issued asset, removes the trustlines and merges the account. Where it cannot merge, it sends the XLM less the reserve and 0.1. A key that comes by a pipe needs --yes.',
    'A funder pays the fees of the accounts that it sponsors, and is emptied last: with --rpc, name it too. With a memo or an M… address the XLM goes as a payment, and only the reserve by the merge, which an exchange may not credit. Where TREASURY_ADDRESS names several treasuries, --to needs accounts.',
    'It exits 1 when something is left, and 5 when --wait runs out. Mend the cause and run it again:\n- The destination cannot take an asset: add or raise its trustline.\n- "not locked": fund the recovery address, at once.\n- An offer or another entry holds funds: remove it with a wallet and the recovery key.\n- "lost": someone removed the recovery key or merged the account first.',
  ],
  doctor: [
    'It checks that the server answers and accepts the key. With the operator’s key it goes on, and exits 1 if:\n- the ledger’s server is down, on another network, reset, or over 60 s behind;\n- the kill switch is engaged;\n- the sweeper has not run for 180 s;\n- an intent that waits for no person is over 300 s old;\n- an envelope is well past its expiry with no proof, or there are dead letters;\n- a replaced recovery key may still sign;\n- a contract is near archival, and its rent cannot be paid.',
    'It warns of a hold, low balances, an account that no recovery key can rescue, a newer protocol, a sandbox with no Soroban host, and plain HTTP to another machine.',
  ],
  'retire-keys': [
    'It needs an owner’s key too, and finds that owner’s deactivated agents whose accounts are gone. Their bill ends at once. Run it again within the 30 days: it brings back a key whose account someone has paid into.',
  ],
  teardown: [
    'It deletes the stack, retires the keys, and deletes the database with its automatic backups, the VPC, the signer’s memory, the secrets and the logs. It is safe to run again, and after "cdk destroy". For a stack in your own app, give --horizon. A channel’s XLM stays its funder’s.',
  ],
};

const WIDTH = 100;

export function addHelpNotes(program: Command): void {
  for (const [path, paragraphs] of Object.entries(NOTES)) {
    let command: Command | undefined = program;
    for (const name of path.split(' ').filter(Boolean))
      command = command?.commands.find((child) => child.name() === name);
    if (!command) throw new Error(`There is help for "${path}", but no such command.`);
    command.addHelpText('after', () => `\n${program.createHelp().boxWrap(paragraphs.join('\n\n'), WIDTH)}`);
  }
}
