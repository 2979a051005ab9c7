// The frame around the views: tabs, search, theme and keys.

const TABS = ["overview", "retained", "census", "objects", "threads", "growth", "sql"].filter((name) => VIEWS[name].isOffered?.() ?? true);
const SUGGESTED_NAMES = 1000;
const KEYS = [
  [`1 – ${TABS.length}`, "Go to a tab"], ["/", "Filter or search"], ["↓ ↑ or j k", "Move between rows"], ["→ ← or l h", "Open or close a row"],
  ["Enter", "Follow a row"], ["u", "Go up a level"], ["t", "Switch between light and dark"], ["?", "Show these keys"],
];

const tabs = TABS.map((name, i) => titled(link("", urlOf(name), VIEWS[name].title), `Key: ${i + 1}`));
const search = Object.assign(el("input", ""), { type: "search", placeholder: "Type, address or thread:ID", ariaLabel: "Search" });
const help = el("dialog", "", el("h2", "", "Keys"), KEYS.map(([keys, action]) => div("", el("kbd", "", keys), action)),
  remark(`heapwright ${known("version")?.version}`));

/**
 * Storage may be forbidden, as it is for some files.
 * @param {string} [theme]
 */
function rememberedTheme(theme) {
  try {
    if (theme) localStorage.setItem("theme", theme);
    return localStorage.getItem("theme");
  } catch {
    return null;
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  rememberedTheme((dataset.theme = dataset.theme === "dark" ? "light" : "dark"));
}

/**
 * Going back finds a view as it was left, with its rows open. The key is the state of its entry in the history.
 * @type {Map<number, {content: Content, scroll: number}>}
 */
const VISITS = new Map();
const REMEMBERED_VISITS = 30;
/** @type {{content: Content, scroll: number} | undefined} */
let visit;

async function showView(afresh = false) {
  const { name, parameters } = currentRoute(), asked = location.hash, view = VIEWS[name];
  if (visit) visit.scroll = scrollY;
  stage.setAttribute("aria-busy", "true");
  const earlier = afresh ? undefined : VISITS.get(history.state);
  const content = earlier?.content ?? (view ? await view.render(parameters).catch((error) => card(view.title, "", failure(error))) : failure("There is no such view."));
  if (asked !== location.hash) return;
  visit = earlier ?? { content, scroll: 0 };
  if (!earlier) {
    history.replaceState(Math.random(), "");
    VISITS.set(history.state, visit);
    for (const key of [...VISITS.keys()].slice(0, -REMEMBERED_VISITS)) VISITS.delete(key);
  }
  const target = known("overview")?.target, wasTyping = document.activeElement?.matches("textarea");
  fill(stage, target?.complete
    ? [content, el("footer", "", target.notes.map((note) => remark(note)))]
    : [caveatsOf(target), content]);
  stage.setAttribute("aria-busy", "false");
  stage.dataset.shows = asked;
  tabs.forEach((tab, i) => tab.classList.toggle("chosen", TABS[i] === (view?.tab ?? name)));
  document.title = [parameters.get("what") ?? view?.title, target?.program, "heapwright"].join(" · ");
  if (wasTyping) stage.querySelector("textarea")?.focus();
  scrollTo(0, visit.scroll);
}

/** @param {number} step */
function moveFocus(step) {
  const rows = rowsIn(stage), at = rows.findIndex((each) => each.contains(document.activeElement));
  rows[at < 0 ? 0 : at + step]?.focus();
}

/** @param {Element | null | undefined} element */
const press = (element) => element instanceof HTMLElement && element.click();

/** @param {boolean} open */
function openRow(open) {
  const here = document.activeElement?.closest(".row"), twisty = here?.querySelector(`[aria-expanded=${!open}]`);
  const parent = here?.closest(".branch")?.parentElement?.closest(".branch");
  if (twisty) press(twisty);
  else if (open) moveFocus(1);
  else if (parent) rowsIn(parent)[0].focus();
}

/** @type {Record<string, () => unknown>} */
const ACTIONS = {
  "/": () => (stage.querySelector("input") ?? stage.querySelector("textarea") ?? search).focus(),
  "?": () => help.showModal(),
  t: switchTheme,
  u: () => press(stage.querySelector(".up")),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  l: () => openRow(true),
  h: () => openRow(false),
  ...Object.fromEntries(tabs.map((tab, i) => [i + 1, () => tab.click()])),
};
Object.assign(ACTIONS, { ArrowDown: ACTIONS.j, ArrowUp: ACTIONS.k, ArrowRight: ACTIONS.l, ArrowLeft: ACTIONS.h });

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || help.open || !(target instanceof HTMLElement)) return;
  if (target.matches("input, textarea")) {
    if (key === "Escape") target.blur();
    if (key !== "ArrowDown" || target.matches("textarea")) return;
  }
  if (key === "Enter" && target.matches(".row")) press(target.querySelector("a, .more"));
  else if (ACTIONS[key]) ACTIONS[key]();
  else return;
  event.preventDefault();
}

/** @param {string} what */
function urlForSearch(what) {
  if (!IS_LIVE) return urlOf("census", { find: what });
  return urlOf(/^(0x|\d)[0-9a-f]+$/i.test(what) ? "object" : /^thread:/i.test(what) ? "threads" : "type", { what });
}

function start() {
  const target = known("overview")?.target;
  document.documentElement.dataset.theme = rememberedTheme() ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  search.onkeydown = (event) => {
    if (event.key !== "Enter" || !search.value.trim()) return;
    location.hash = urlForSearch(search.value.trim());
    search.blur();
  };
  if (!IS_LIVE) search.placeholder = "Search the census";
  const names = Object.assign(el("datalist", ""), { id: "names" });
  search.setAttribute("list", names.id);
  search.addEventListener("focus", () => fill(names, known("census", "constructor")?.rows.slice(0, SUGGESTED_NAMES).map((each) => new Option(each.name))), { once: true });
  help.onclick = () => help.close();
  append(document.body, [
    el("nav", "", link("brand", urlOf("overview"), "heapwright"),
      target && span("program", el("b", "", target.program), target.pid && span("dim", ` ${target.pid}`)), span("tabs", tabs), search,
      titled(button("icon", switchTheme, "◐"), "Light or dark"), titled(button("icon", () => help.showModal(), "?"), "Keys")),
    stage, names, help]);
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => showView());
  addEventListener("keydown", onKey);
  showView();
}

start();
