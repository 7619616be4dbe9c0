// Keeping the page current, and loading a diff's files on demand. Each change fires "updated" on the document.

import { keepingPlace } from "./keys.js";
import { load, parse, patch } from "./patch.js";

const main = /** @type {HTMLElement} */ (document.getElementById("main"));
const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));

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
  keepingPlace(change);
  if (follows) document.getElementById("lines")?.scrollTo(0, 1e9);
  for (const link of document.querySelectorAll("a.load[data-on-sight]")) sight.observe(link);
  document.dispatchEvent(new Event("updated"));
}

let refreshing = Promise.resolve();
let isQueued = false;

/** One at a time, and however many changes come meanwhile, only one more. */
export function refresh() {
  if (isQueued) return refreshing;
  isQueued = true;
  refreshing = refreshing
    .then(async () => {
      isQueued = false;
      const response = await fetch(location.href);
      const page = await parse(response);
      const fresh = page.getElementById("main");
      if (!fresh?.dataset.events) throw new Error(page.getElementById("problem")?.textContent ?? response.statusText);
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

function tick() {
  const two = (/** @type {number} */ number) => String(Math.floor(number) % 60).padStart(2, "0");
  for (const watch of document.querySelectorAll("time.stopwatch")) {
    const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(watch.getAttribute("datetime") ?? "")) / 1000));
    if (seconds < 60) watch.textContent = `${seconds}s`;
    else if (seconds < 3600) watch.textContent = `${Math.floor(seconds / 60)}m ${two(seconds)}s`;
    else watch.textContent = `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
  }
}

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a.load") : null;
  if (!(link instanceof HTMLAnchorElement) || !link.parentElement) return;
  event.preventDefault();
  void load(link.parentElement, link.href);
});

update(() => document.getElementById("lines")?.scrollTo(0, 1e9));
document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
document.addEventListener("visibilitychange", listen);
listen();
setInterval(tick, 1000);
