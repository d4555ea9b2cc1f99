// The server renders every page. This keeps the open one current, and sends its forms to the API.
"use strict";

// Often enough for "3 min ago", and for alarms, which no event announces.
const IDLE_REFRESH_MS = 10_000;
// However busy the store is, a page asks for itself no more often than this.
const REST_MS = 50;
const TYPING_MS = 120;
const TOAST_MS = 8000;

const $ = (selector) => document.querySelector(selector);
const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

// Changes `old` into `fresh` in place, so that focus, typed text, scrolling and opened rows all stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-kept") || old.isEqualNode(fresh)) return;
  const grew = old.open && old.dataset.load !== fresh.dataset.load;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const key = (node) => node.getAttribute?.("id") ?? "";
  const wanted = new Set([...fresh.childNodes].map(key));
  for (const child of [...old.children]) if (key(child) && !wanted.has(key(child))) child.remove();
  const left = new Set(old.childNodes);
  const kept = [...fresh.childNodes].map((child) => {
    for (const other of left) {
      if (key(other) !== key(child) || other.nodeName !== child.nodeName) continue;
      left.delete(other);
      morph(other, child);
      return other;
    }
    return child;
  });
  for (const child of left) child.remove();
  kept.forEach((child, at) => old.childNodes[at] === child || old.insertBefore(child, old.childNodes[at] ?? null));
  if (grew) load(old);
}

let refreshing = false;
let stale = false;

async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    stale = false;
    const response = await fetch(location.href).catch(() => null);
    $("#offline").hidden = Boolean(response?.ok);
    if (response?.ok) {
      const page = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
      const main = page.querySelector("main");
      if (main) morph($("main"), main);
      document.title = page.title || document.title;
    }
    await new Promise((done) => setTimeout(done, REST_MS));
  }
  refreshing = false;
}

let stream = null;

// A browser allows six connections to a host, so a tab that is out of sight gives its own up.
function watch() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource($("main").dataset.live);
  stream.onmessage = stream.onerror = refresh;
}

async function load(details) {
  const behind = details.querySelector(".behind");
  const response = await fetch(details.dataset.load).catch(() => null);
  if (response?.ok) behind.innerHTML = await response.text();
  else behind.textContent = "This could not be loaded.";
}

function toast(text, bad = false) {
  const box = Object.assign($("#toast"), { textContent: text, className: bad ? "bad" : "", hidden: false });
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.hidden = true), bad ? 2 * TOAST_MS : TOAST_MS);
}

function bodyOf(form, submitter) {
  const body = {};
  for (const field of form.elements) {
    if (!field.name || (field.type === "submit" && field !== submitter)) continue;
    if (field.type === "checkbox") body[field.name] = field.checked;
    else if (!field.value.trim()) continue;
    else if (field.type === "number") body[field.name] = field.valueAsNumber;
    else if ("lines" in field.dataset) body[field.name] = field.value.split("\n").map((line) => line.trim()).filter(Boolean);
    else body[field.name] = field.value;
  }
  return body;
}

function applied({ files, merged }) {
  if (!files.length) return "Your folder already has this work.";
  return merged ? "Merged into your checkout." : "Your folder was changed, and nothing was committed.";
}

async function send(form, submitter) {
  if (form.sending || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const target = new URL(form.action);
  form.sending = form.ariaBusy = true;
  try {
    const body = JSON.stringify(bodyOf(form, submitter));
    const response = await fetch(target, { method: "POST", body, headers: { "Content-Type": "application/json" } });
    const answer = await response.json();
    if (!response.ok) return toast(answer.error, true);
    if (!target.pathname.includes(answer.id)) return location.assign(`/tasks/${answer.id}${target.search}`);
    if ("merged" in answer) toast(applied(answer));
    form.reset();
    refresh();
  } catch {
    toast("The console did not answer. Is `longrein console` still running?", true);
  } finally {
    form.sending = form.ariaBusy = false;
  }
}

function search(form) {
  history.replaceState(null, "", `/?${new URLSearchParams(new FormData(form))}`);
  refresh();
}

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + by)]?.focus();
}

const KEYS = { "/": () => $("#search input")?.focus(), n: () => $("#new").click(), j: () => step(1), k: () => step(-1) };

// After the first click the next request slides under the pointer, and the second would approve it unread.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("form button") && event.preventDefault());

addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  const held = event.ctrlKey || event.metaKey || event.altKey;
  if (field && event.key === "Escape") field.blur();
  else if (field?.type === "textarea" && held && event.key === "Enter") field.form.requestSubmit();
  else if (!field && !held && KEYS[event.key]) {
    event.preventDefault();
    KEYS[event.key]();
  }
});

addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "search") search(event.target);
  else send(event.target, event.submitter);
});

addEventListener("input", ({ target: { form } }) => {
  if (form?.id !== "search") return;
  clearTimeout(form.timer);
  form.timer = setTimeout(search, TYPING_MS, form);
});

document.addEventListener("toggle", ({ target }) => target.open && target.dataset.load && load(target), true);

addEventListener("DOMContentLoaded", () => {
  $("#theme").onclick = () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
  };
  $("#toast").onclick = ({ target }) => (target.hidden = true);
  const active = $(".node.warn rect") ?? $(".node.busy rect") ?? $(".node.bad rect");
  if (active) $(".graph").scrollLeft = active.getAttribute("x") - $(".graph").clientWidth / 3;
  if (!$("main").dataset.live) return;
  watch();
  document.addEventListener("visibilitychange", watch);
  setInterval(refresh, IDLE_REFRESH_MS);
});
