import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { createClient, type List, type PurserClient } from '../client/index.ts';
import { redactSecrets } from '../core/secrets.ts';
import type { Environment } from '../hosts/settings/read.ts';
import type { DeviceTransport } from '../signer/hardware.ts';
import { type Credentials, maskKey, readCredentials } from './credentials.ts';
import { CommandError, EXIT } from './exit.ts';
import { type Columns, table, visible } from './text.ts';

/** All that a command knows of the world outside. */
export interface Host {
  env: Environment;
  stdin: Readable & { isTTY?: boolean };
  stdout: Writable & { isTTY?: boolean };
  stderr: Writable & { isTTY?: boolean };
  /** In place of the USB transport. */
  openDevice?: () => Promise<DeviceTransport>;
}

const asText = (lines: readonly string[]): string => lines.map((line) => `${visible(line)}\n`).join('');

/** One run of the command. Results go to standard output and all else to standard error, always as text. */
export class Session {
  readonly host: Host;
  json = false;
  exitCode: number = EXIT.ok;
  #credentials: Credentials | undefined;
  #client: PurserClient | undefined;

  constructor(host: Host) {
    this.host = host;
  }

  get credentials(): Credentials {
    return (this.#credentials ??= readCredentials(this.host.env));
  }

  get client(): PurserClient {
    return (this.#client ??= createClient(this.credentials));
  }

  show(value: unknown, lines: readonly string[]): void {
    this.host.stdout.write(asText(this.json ? JSON.stringify(value, null, 2).split('\n') : lines));
  }

  tell(lines: string | readonly string[]): void {
    this.host.stderr.write(asText([lines].flat()));
  }

  /** For a message that may quote the user's own input, where a key can be pasted by mistake. */
  complain(message: string): void {
    const key = this.#credentials?.apiKey ?? this.host.env.PURSER_API_KEY?.trim();
    this.tell(redactSecrets(key ? message.replaceAll(key, () => maskKey(key)) : message));
  }

  async showList<Row>(list: List<Row>, limit: number, columns: Columns<Row>): Promise<void> {
    const rows: Row[] = [];
    let more = false;
    for await (const row of list) {
      more = rows.length === limit;
      if (more) break;
      rows.push(row);
    }
    this.show(rows, table(rows, columns));
    if (more) this.tell(`There are more than these ${limit}. Raise --limit to see them.`);
  }

  /** Returns only on a yes. */
  async confirm(question: string, yes: boolean | undefined): Promise<void> {
    if (yes) return;
    const { stdin, stderr } = this.host;
    if (!stdin.isTTY)
      throw new CommandError('Nothing was done: there is no terminal to ask at. Add --yes.', EXIT.usage);
    stderr.write(`${visible(question)} [y/N] `);
    const answers = createInterface({ input: stdin });
    const { value } = await answers[Symbol.asyncIterator]().next();
    answers.close();
    if (!/^\s*y(es)?\s*$/i.test(String(value))) throw new CommandError('Nothing was done.');
  }

  /** The passphrase of the server's network. */
  readonly network = async (): Promise<string> => (await this.client.me()).network;

  /** The asset that was named, or else the only one that the agent may pay in, or else XLM. */
  async asset(agentId: string, given: string | undefined): Promise<string> {
    return given ?? (await this.onlyAsset(agentId)) ?? 'XLM';
  }

  async onlyAsset(agentId: string): Promise<string | undefined> {
    const [only, another] = (await this.client.agents.budget(agentId)).data;
    return another ? undefined : only?.asset;
  }

  /** The agent that was named, or else the only one that the key can reach. */
  async agentId(given: string | undefined): Promise<string> {
    if (given !== undefined) return given;
    const { agentIds } = await this.client.me();
    const [only, ...others] =
      agentIds ?? (await this.client.agents.list().page({ limit: 2 })).data.map(({ id }) => id);
    if (only !== undefined && others.length === 0) return only;
    throw new CommandError(
      'Say which agent, with --agent NAME. "purser agents list" shows them.',
      EXIT.usage,
    );
  }
}
