// Brings a page into line with a newer copy of itself, and touches only what differs. So the focus, a selection,
// what has been typed and what has been opened all stay.

/** These belong to whoever is using the page. */
const READERS = new Set(['open', 'value', 'checked', 'selected', 'aria-busy', 'data-settling']);

/** A control that now says or does something else is another control: a press meant for the old must not land on it. */
function meaningOf(element: Element): unknown {
  const attributes = (...names: string[]): unknown => names.map((name) => element.getAttribute(name));
  if (element.matches('input:is([type=hidden], [type=checkbox]), option')) return attributes('name', 'value');
  if (element.matches('input, select, form')) return attributes('name', 'action');
  if (element.matches('button, summary')) return [element.textContent, attributes('value', 'data-with')];
  if (element.matches('a')) return attributes('href');
  if (element.matches('label')) return element.querySelector('input')?.name;
  return element.matches('section, details') && element.querySelector('h2, summary')?.textContent;
}

const isOwn = (element: Element): boolean => element.hasAttribute('data-own');

function keyOf(node: Node): string {
  if (!(node instanceof Element)) return `"${node.textContent}`;
  return JSON.stringify([node.tagName, node.id, node.classList[0], !isOwn(node) && meaningOf(node)]);
}

function copyAttributes(current: Element, fresh: Element): void {
  for (const name of new Set([...current.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS.has(name) || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
}

/** An element marked `data-own`, in either copy, stays as it is for as long as the newer one has its place. */
export function morph(current: Element, fresh: Element): void {
  if (isOwn(current) || isOwn(fresh) || current.isEqualNode(fresh)) return;
  copyAttributes(current, fresh);
  const spare = new Map<string, ChildNode[]>();
  for (const node of current.childNodes)
    if (!spare.get(keyOf(node))?.push(node)) spare.set(keyOf(node), [node]);
  const wanted = Array.from(fresh.childNodes).map((node) => {
    const kept = spare.get(keyOf(node))?.shift();
    if (kept instanceof Element && node instanceof Element) morph(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();

  // An element that is moved loses the focus, so all else moves around those that are kept.
  let next = current.firstChild;
  for (const node of wanted) {
    if (node === next || (node instanceof Element && node.parentNode === current)) {
      while (next !== node) {
        const passed = next;
        next = next?.nextSibling ?? node;
        passed?.remove();
      }
      next = node.nextSibling;
    } else current.insertBefore(node, next);
  }
}
