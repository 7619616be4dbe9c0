// The keyboard, and keeping its place on the page.

/** @param {Element | null} action */
export function close(action) {
  action?.removeAttribute("open");
  action?.querySelector("summary")?.focus();
}

/**
 * The stop that follows the focus, or with a negative `step` the one before it.
 * @param {number} step
 */
function neighbour(step) {
  const stops = [...document.querySelectorAll("[data-stop]")].filter((stop) => stop.checkVisibility());
  const here = document.activeElement ?? document.body;
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const stop = stops.filter((stop) => here.compareDocumentPosition(stop) & side).at(step > 0 ? 0 : -1);
  return stop instanceof HTMLElement ? stop : null;
}

/**
 * The id by which a stop is found again in another copy of the page.
 * @param {Element | null} element
 */
function placeOf(element) {
  return element?.matches("[data-stop]") ? element.closest("[id]")?.id : undefined;
}

/** @param {string | undefined} place */
function stopAt(place) {
  const holder = document.getElementById(place ?? "");
  const stop = holder?.matches("[data-stop]") ? holder : holder?.querySelector("[data-stop]");
  return stop instanceof HTMLElement ? stop : null;
}

/**
 * Changes the page. The focus follows a task into another group, and goes to a neighbour if the task has left.
 * @param {() => void} change
 */
export function keepingPlace(change) {
  const place = placeOf(document.activeElement);
  const places = place ? [place, placeOf(neighbour(1)), placeOf(neighbour(-1))] : [];
  change();
  if (document.activeElement === document.body) places.map(stopAt).find(Boolean)?.focus({ preventScroll: true });
}

/** @type {Record<string, (() => void) | undefined>} */
export const keys = {
  j: () => neighbour(1)?.focus(),
  k: () => neighbour(-1)?.focus(),
  b: () => location.assign("/"),
  n: () => location.assign("/new"),
  "/": () => document.querySelector("form[role=search]")?.querySelector("input")?.focus(),
};

document.addEventListener("keydown", (event) => {
  const field = event.target instanceof Element ? event.target.closest("input, textarea, select") : null;
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === "Escape") {
    if (field instanceof HTMLElement) field.blur();
    close(document.querySelector(".action[open]"));
  } else if (event.key === "Enter" && modified) {
    field?.closest("form")?.requestSubmit();
  } else if (!field && !modified && keys[event.key]) {
    event.preventDefault();
    keys[event.key]?.();
  }
});

// Back renders the page anew, so the place is kept in the history.
document.addEventListener("focusin", () => {
  const place = placeOf(document.activeElement);
  if (place) history.replaceState({ place }, "");
});
addEventListener("pageshow", () => stopAt(history.state?.place)?.focus({ preventScroll: true }));
