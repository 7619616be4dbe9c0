// Making the page on screen like the one that the server has just rendered.
//
// An element with `data-own` belongs to a script, and is left alone.

/** @param {Response} response */
export async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * Whether the reader has opened a form in `node`, or typed in one.
 * @param {Element} node
 */
function isInUse(node) {
  const hasDraft = [...node.querySelectorAll("textarea")].some((field) => field.value !== "");
  return hasDraft || node.matches("[data-own], .action[open], :has(.action[open])");
}

/**
 * Marks the forms in `node` as made for a state that the task has left. They keep what was typed, and send nothing.
 * @param {Element} node
 */
function markStale(node) {
  for (const action of [node, ...node.querySelectorAll(".action")]) {
    if (action.matches(".action")) action.setAttribute("data-stale", "");
  }
}

/**
 * Makes `old` look like `fresh`. Nodes stay wherever they can, and with them focus, scrolling and typed text.
 * @param {Node} old
 * @param {Node} fresh
 */
export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // A form keeps its answer and its wait.
  if (old.matches("output, button:disabled, [data-own]")) return;
  if (old.matches(".action[open]") && old.getAttribute("data-seen") !== fresh.getAttribute("data-seen")) {
    markStale(old);
    return;
  }
  // An open approval is of the submission that it was opened on.
  if (old.matches("#approve[open] [name=tree]")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // What the reader opened or closed stays so.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const link = fresh.querySelector(":scope > a.load");
  if (link instanceof HTMLAnchorElement && !old.querySelector(":scope > a.load")) {
    void load(old, link.href);
    return;
  }
  patchChildren(old, fresh);
}

/**
 * Children pair up by id, and those with none by their order among their kind.
 * @param {Element} old
 * @param {Element} fresh
 */
export function patchChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  const keyOf = (/** @type {Node} */ node) => `${node.nodeName}#${node instanceof Element ? node.id : ""}`;
  for (const child of [...old.childNodes].reverse()) {
    const alike = spare.get(keyOf(child));
    if (alike) alike.push(child);
    else spare.set(keyOf(child), [child]);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, kept: spare.get(keyOf(child))?.pop() }));
  const leftOver = new Set([...spare.values()].flat());
  for (const gone of leftOver) {
    if (gone instanceof Element && isInUse(gone)) markStale(gone);
    else gone.remove();
  }
  let next = old.firstChild;
  for (const { child, kept } of pairs) {
    while (next && leftOver.has(next)) next = next.nextSibling;
    if (kept && kept === next) next = kept.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) patch(kept, child);
  }
}

/**
 * Fills in one file of a diff from the page that shows only that file. The file that the reader went to stays where
 * it is on screen, however much those above it grow.
 * @param {Element} content
 * @param {string} address
 */
export async function load(content, address) {
  const page = await fetch(address).then(parse, () => null);
  const fresh = page?.querySelector(".file > .content");
  if (!fresh) return;
  const target = document.querySelector(":target");
  const before = target?.getBoundingClientRect();
  patchChildren(content, fresh);
  if (target && before && before.bottom > 0 && before.top < innerHeight) {
    scrollBy(0, target.getBoundingClientRect().top - before.top);
  }
  document.dispatchEvent(new Event("updated"));
}
