// The server renders every page. This keeps the one on screen current, loads diffs on demand, and adds keys.

const main = /** @type {HTMLElement} */ (document.getElementById("main"));
const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));

/** @param {Response} response */
async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/** @param {Node} node */
function holdsDraft(node) {
  return node instanceof Element && [...node.querySelectorAll("textarea")].some((field) => field.value !== "");
}

/**
 * Makes `old` look like `fresh`. Nodes stay wherever they can, and with them focus, scrolling and typed text.
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // What the reader opened or closed stays so, and a form keeps its answer and its wait.
  if (old.matches("output, button")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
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
function patchChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  const keyOf = (/** @type {Node} */ node) => `${node.nodeName}#${idOf(node)}`;
  for (const child of [...old.childNodes].reverse()) {
    const alike = spare.get(keyOf(child));
    if (alike) alike.push(child);
    else spare.set(keyOf(child), [child]);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, kept: spare.get(keyOf(child))?.pop() }));
  const leftOver = new Set([...spare.values()].flat());
  for (const gone of leftOver) if (!holdsDraft(gone)) gone.remove();
  let next = old.firstChild;
  for (const { child, kept } of pairs) {
    while (next && leftOver.has(next)) next = next.nextSibling;
    if (kept && kept === next) next = kept.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) patch(kept, child);
  }
}

/**
 * Fills in one file of a diff from the page that shows only that file.
 * @param {Element} content
 * @param {string} address
 */
async function load(content, address) {
  const page = await fetch(address).then(parse, () => null);
  const fresh = page?.querySelector(".file > .content");
  if (fresh) patchChildren(content, fresh);
}

const sight = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting || !(target instanceof HTMLAnchorElement)) continue;
      sight.unobserve(target);
      target.click();
    }
  },
  { rootMargin: "600px" },
);

/**
 * Changes the page, and keeps the log at its end unless the reader has scrolled up.
 * @param {() => void} change
 */
function update(change) {
  const log = document.getElementById("lines");
  const follows = !log || log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  change();
  if (follows) document.getElementById("lines")?.scrollTo(0, 1e9);
  for (const link of document.querySelectorAll("a.load[data-on-sight]")) sight.observe(link);
}

let refreshing = Promise.resolve();
let isQueued = false;

/** One at a time, and however many changes come meanwhile, only one more. */
function refresh() {
  if (isQueued) return refreshing;
  isQueued = true;
  refreshing = refreshing
    .then(async () => {
      isQueued = false;
      const response = await fetch(location.href);
      const page = await parse(response);
      const fresh = page.getElementById("main");
      if (!response.ok || !fresh) throw new Error(page.getElementById("problem")?.textContent ?? response.statusText);
      update(() => patch(main, fresh));
      document.title = page.title;
      connection.textContent = "";
    })
    .catch((error) => void (connection.textContent = `Not up to date: ${error.message}`));
  return refreshing;
}

/** @type {EventSource | undefined} */
let events;

/** A browser allows few connections to one host, so a tab that is out of sight holds none. */
function listen() {
  events?.close();
  if (document.hidden || !main.dataset.events) return;
  events = new EventSource(main.dataset.events);
  events.onopen = () => (connection.textContent = "");
  events.onerror = () => (connection.textContent = "Not connected. Run galley ui and open the address that it prints.");
  events.onmessage = (event) => {
    if (event.data !== main.dataset.stamp) void refresh();
  };
}

/**
 * Sends a form without leaving the page, so that a refusal loses nothing that was typed.
 * @param {HTMLFormElement} form
 */
async function send(form) {
  const [button, output] = [form.querySelector("button"), form.querySelector("output")];
  if (!button || !output || button.disabled) return;
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  [button.disabled, output.value] = [true, ""];
  try {
    const response = await fetch(form.action, { method: "POST", body });
    if (!response.ok) {
      const page = await parse(response);
      output.value = (page.getElementById("problem") ?? page.body).textContent ?? "";
      return;
    }
    form.reset();
    close(form.closest("details"));
    if (`${location.pathname}/`.startsWith(`${new URL(response.url).pathname}/`)) await refresh();
    else location.assign(response.url);
  } catch {
    output.value = "The dashboard did not answer. Is galley ui still running?";
  } finally {
    button.disabled = false;
  }
}

/** @param {Element | null} action */
function close(action) {
  action?.removeAttribute("open");
  action?.querySelector("summary")?.focus();
}

/** @param {number} step */
function move(step) {
  const stops = [...document.querySelectorAll("[data-stop]")].filter((stop) => stop.checkVisibility());
  const here = document.activeElement ?? document.body;
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const stop = stops.filter((stop) => here.compareDocumentPosition(stop) & side).at(step > 0 ? 0 : -1);
  if (stop instanceof HTMLElement) stop.focus();
}

/** @type {Record<string, (() => void) | undefined>} */
const keys = {
  j: () => move(1),
  k: () => move(-1),
  b: () => location.assign("/"),
  "/": () => document.querySelector("form[role=search]")?.querySelector("input")?.focus(),
};

document.addEventListener("keydown", (event) => {
  const field = event.target instanceof Element ? event.target.closest("input, textarea") : null;
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === "Escape") close(document.querySelector(".action[open]"));
  else if (event.key === "Enter" && modified) field?.closest("form")?.requestSubmit();
  else if (!field && !modified && keys[event.key]) {
    event.preventDefault();
    keys[event.key]?.();
  }
});

document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement) || event.target.method !== "post") return;
  event.preventDefault();
  void send(event.target);
});

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a.load") : null;
  if (!(link instanceof HTMLAnchorElement) || !link.parentElement) return;
  event.preventDefault();
  void load(link.parentElement, link.href);
});

document.addEventListener(
  "toggle",
  ({ target }) => {
    if (target instanceof Element && target.matches(".action[open]")) target.querySelector("textarea")?.focus();
  },
  { capture: true },
);

function tick() {
  const two = (/** @type {number} */ number) => String(Math.floor(number) % 60).padStart(2, "0");
  for (const watch of document.querySelectorAll("time.stopwatch")) {
    const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(watch.getAttribute("datetime") ?? "")) / 1000));
    if (seconds < 60) watch.textContent = `${seconds}s`;
    else if (seconds < 3600) watch.textContent = `${Math.floor(seconds / 60)}m ${two(seconds)}s`;
    else watch.textContent = `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
  }
}

// The cookie has taken over, and the token should not be bookmarked or seen on a shared screen.
const address = new URL(location.href);
address.searchParams.delete("token");
history.replaceState(null, "", address);

update(() => document.getElementById("lines")?.scrollTo(0, 1e9));
document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
document.addEventListener("visibilitychange", listen);
listen();
setInterval(tick, 1000);
