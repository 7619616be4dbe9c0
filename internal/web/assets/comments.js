// Comments on lines of a diff. The browser keeps them until they are sent as one request.

import { keys } from "./keys.js";

/**
 * @typedef {object} LineComment
 * @property {string} id
 * @property {string} tree The submission that was on the page.
 * @property {string} path
 * @property {number} line
 * @property {boolean} is_removed
 * @property {string} code
 * @property {string} text
 */

const LINE = ".code tr:has(> th)";
const STORE = `comments ${location.pathname}`;

/** @returns {LineComment[]} */
function stored() {
  return JSON.parse(localStorage.getItem(STORE) ?? "[]");
}

/** @param {LineComment[]} comments */
function store(comments) {
  if (comments.length > 0) localStorage.setItem(STORE, JSON.stringify(comments));
  else localStorage.removeItem(STORE);
  show();
}

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Record<string, unknown>} properties
 * @param {...(Node | string)} children
 */
function make(name, properties, ...children) {
  const element = document.createElement(name);
  Object.assign(element, properties);
  /** @type {HTMLElement} */ (element).append(...children);
  return element;
}

/**
 * Which line a row of the diff shows.
 * @param {Element} row
 */
function lineOf(row) {
  const is_removed = row.matches(".removed");
  const pieces = [...(row.lastElementChild?.childNodes ?? [])].filter((node) => node.nodeName !== "SMALL");
  return {
    path: row.closest(".file")?.getAttribute("data-path") ?? "",
    line: Number(row.children[is_removed ? 0 : 1]?.textContent),
    is_removed,
    code: pieces.map((piece) => piece.textContent).join(""),
  };
}

/**
 * @param {LineComment} comment
 * @param {Element} row
 */
function isOn(comment, row) {
  const { path, line, is_removed, code } = lineOf(row);
  return comment.line === line && comment.is_removed === is_removed && comment.path === path && comment.code === code;
}

/** @param {LineComment} comment */
function removeButton({ id }) {
  const onclick = () => store(stored().filter((comment) => comment.id !== id));
  return make("button", { type: "button", className: "button", onclick }, "Remove");
}

/** @param {LineComment} comment */
function editor(comment) {
  const field = make("textarea", { rows: 2, value: comment.text, placeholder: "What should change here?" });
  field.ariaLabel = `Comment on line ${comment.line}`;
  field.oninput = () => store(stored().map((it) => (it.id === comment.id ? { ...it, text: field.value } : it)));
  const cell = make("td", { colSpan: 3 }, make("div", {}, field, removeButton(comment)));
  const row = make("tr", { id: comment.id, className: "said comment" }, cell);
  row.dataset.own = "";
  return row;
}

/** Puts each comment under its line, if that is on the page, and lists them all in the form. */
function show() {
  const bar = document.getElementById("comment-bar");
  const comments = bar ? stored() : [];
  const unplaced = new Set(document.querySelectorAll("tr.comment"));
  for (const comment of comments) {
    const file = [...document.querySelectorAll(".file")].find((it) => it.getAttribute("data-path") === comment.path);
    const row = [...(file?.querySelectorAll(LINE) ?? [])].find((row) => isOn(comment, row));
    if (!row) continue;
    const shown = document.getElementById(comment.id) ?? editor(comment);
    unplaced.delete(shown);
    if (row.nextElementSibling !== shown) row.after(shown);
  }
  for (const row of unplaced) row.remove();

  const written = comments.filter((comment) => comment.text.trim() !== "");
  const items = written.map((comment) => {
    const age = comment.tree === bar?.dataset.tree ? "" : " (an earlier submission)";
    const place = make("span", { className: "mono muted" }, `${comment.path}:${comment.line}${age}`);
    return make("li", {}, make("p", { className: "text" }, place, "\n", comment.text), removeButton(comment));
  });
  document.getElementById("comment-list")?.replaceChildren(...items);
  document.getElementById("comment-count")?.replaceChildren(`${items.length} comment${items.length === 1 ? "" : "s"}`);
  document.body.classList.toggle("has-comments", items.length > 0);
}

/**
 * Opens the comment on a row, which is a new one unless it has one.
 * @param {Element | null | undefined} row
 */
function commentOn(row) {
  const tree = document.getElementById("comment-bar")?.dataset.tree;
  if (!row || !tree) return;
  const fresh = { id: `comment-${crypto.randomUUID()}`, tree, text: "", ...lineOf(row) };
  if (!stored().some((comment) => isOn(comment, row))) store([...stored(), fresh]);
  row.nextElementSibling?.querySelector("textarea")?.focus();
}

keys.c = () => {
  const selected = getSelection()?.anchorNode?.parentElement?.closest(LINE);
  commentOn(selected ?? document.activeElement?.closest(".file")?.querySelector(".added, .removed"));
};

document.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.matches(".code th")) commentOn(target.parentElement);
});

document.addEventListener("formdata", ({ target, formData }) => {
  if (target instanceof Element && target.closest("#comments")) formData.set("comments", JSON.stringify(stored()));
});

document.addEventListener("reset", ({ target }) => {
  if (target instanceof Element && target.closest("#comments")) store([]);
});

document.addEventListener("updated", show);
show();
