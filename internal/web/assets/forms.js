// Sending forms without leaving the page, so that a refusal loses nothing that was typed.

import { close } from "./keys.js";
import { refresh } from "./live.js";
import { parse } from "./patch.js";

/** @param {HTMLFormElement} form */
export function fieldsOf(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

/**
 * A form that has done its work is reset, which fires "reset" on it.
 * @param {HTMLFormElement} form
 */
async function send(form) {
  const button = form.querySelector(":scope > button");
  const output = form.querySelector("output");
  if (!(button instanceof HTMLButtonElement) || !output) return;
  if (button.disabled || form.closest("[data-stale]")) return;
  const body = fieldsOf(form);
  button.disabled = true;
  output.value = "";
  try {
    const response = await fetch(form.action, { method: "POST", body });
    if (!response.ok) {
      const page = await parse(response);
      output.value = (page.getElementById("problem") ?? page.body).textContent ?? "";
      return;
    }
    form.reset();
    close(form.closest("details"));
    const staysHere = form.matches(".single") || `${location.pathname}/`.startsWith(`${new URL(response.url).pathname}/`);
    if (!staysHere) location.assign(response.url);
    else if (document.querySelector("main[data-events]")) await refresh();
    else form.closest(".notice")?.remove();
  } catch {
    output.value = "The dashboard did not answer. Is galley ui still running?";
  } finally {
    button.disabled = false;
  }
}

document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement) || event.target.method !== "post") return;
  event.preventDefault();
  void send(event.target);
});

document.addEventListener(
  "toggle",
  ({ target }) => {
    if (!(target instanceof Element)) return;
    if (target.matches(".action[open]")) target.querySelector("textarea")?.focus();
    else if (target.matches(".action[data-stale]")) void refresh();
  },
  { capture: true },
);
