// Checking a new task as it is typed.

import { fieldsOf } from "./forms.js";
import { parse, patchChildren } from "./patch.js";

const PAUSE_MS = 300;

const form = document.getElementById("writing");
const preview = document.getElementById("preview");
let timer = 0;
let latest = 0;

async function check() {
  if (!(form instanceof HTMLFormElement) || !preview) return;
  const number = ++latest;
  const page = await fetch("/new/check", { method: "POST", body: fieldsOf(form) }).then(parse, () => null);
  // An answer that comes late is about text that has changed since.
  if (page && number === latest) patchChildren(preview, page.getElementById("main") ?? page.body);
}

form?.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(check, PAUSE_MS);
});
