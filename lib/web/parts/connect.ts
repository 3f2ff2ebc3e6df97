import type { Agent } from '../../db/schema/agents.ts';
import { knownSite } from '../../identity/sign-in/site.ts';
import { type Html, html } from '../html.ts';
import type { Visit } from '../page.ts';
import { copyable } from './forms.ts';

const AUTHORIZATION = '"Authorization: Bearer $PURSER_API_KEY"';

/** No key is ever on a page, so the lines take it from the environment. */
export function connectCard({ c, signIn }: Visit, { id }: Agent, open: boolean): Html {
  const { origin } = knownSite(c, signIn.parts.access) ?? new URL(c.req.url);
  const steps: [text: string, line: string][] = [
    ['Purser’s URL', origin],
    [
      'In a terminal, as the owner, issue its key. Put that in PURSER_API_KEY where the agent runs.',
      `PURSER_URL=${origin} purser keys create agent --role agent --agent ${id}`,
    ],
    [
      'Add it to an MCP host, such as Claude Code',
      `claude mcp add --transport http purser ${origin}/mcp --header ${AUTHORIZATION}`,
    ],
    [
      'Or send a first request, which asks what it may spend',
      `curl ${origin}/v1/agents/${id}/budget --header ${AUTHORIZATION}`,
    ],
  ];
  return html`<details class="card" ${open && 'open'}>
    <summary><h2>Connect to it</h2></summary>
    <ol class="stack below">
      ${steps.map(([text, line]) => html`<li class="stack tight">${text}${copyable(line)}</li>`)}
    </ol>
  </details>`;
}
