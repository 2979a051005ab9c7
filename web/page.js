// What every view stands on: answers, addresses of views, elements and figures.
// The build joins these scripts into one. Text from the target only ever becomes a text node.

const IS_LIVE = "live" in document.body.dataset;

/** Holds the current view, and says which address that is for. */
const stage = document.createElement("main");

/** @type {Record<string, View>} */
const VIEWS = Object.create(null);

/** @type {Map<string, any>} */
const ANSWERS = new Map();
for (const [question, what, answer] of JSON.parse(document.getElementById("answers")?.textContent ?? "[]"))
  ANSWERS.set(`${question} 0 ${what}`, answer);

/**
 * An answer that came with the page, unless it is an error.
 * @template {keyof Answers} Q
 * @param {Q} question
 * @returns {Answers[Q] | undefined}
 */
function known(question, what = "") {
  const answer = ANSWERS.get(`${question} 0 ${what}`);
  return answer?.error ? undefined : answer;
}

/**
 * A raw word or an SQL integer may have more digits than a number holds.
 * @param {string} _ @param {unknown} value @param {{source: string}} [context]
 */
function keepDigits(_, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? `≈${value}` : value;
}

/**
 * @template {keyof Answers} Q
 * @param {Q} question
 * @returns {Promise<Answers[Q]>}
 */
async function ask(question, what = "", offset = 0) {
  const key = `${question} ${offset} ${what}`;
  let answer = ANSWERS.get(key);
  if (!answer) {
    if (!IS_LIVE) throw new Error("This report does not go into that. “heapwright explore” does.");
    const query = new URLSearchParams({ ...(what && { what }), offset: String(offset) });
    const response = await fetch(`${question}?${query}`).catch(() => {
      throw new Error("heapwright no longer answers. Start “heapwright explore” again.");
    });
    /* Only libevent's refusal of an oversized request comes as markup. */
    if (!response.ok) throw new Error(response.headers.get("Content-Type")?.includes("html") ? "That is too long for the explorer." : await response.text());
    answer = JSON.parse(await response.text(), keepDigits);
    /* A statement may read a table that another makes. */
    if (question !== "sql") ANSWERS.set(key, answer);
  }
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** @param {string} view @param {Settings} settings */
function urlOf(view, settings = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(settings)) if (value) query.set(name, value);
  return `#/${view}${String(query) && "?"}${query}`;
}

function currentRoute() {
  const [, name = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { name: name || "overview", parameters: new URLSearchParams(query) };
}

/**
 * The address of this view with some settings changed.
 * @param {Settings} changes
 */
function urlWith(changes) {
  const { name, parameters } = currentRoute();
  return urlOf(name, { ...Object.fromEntries(parameters), ...changes });
}

/** @template {Element} E @param {E} parent @param {Content} content */
function append(parent, content) {
  if (Array.isArray(content)) for (const each of content) append(parent, each);
  else if (content) parent.append(content);
  return parent;
}

/** @param {Element} parent @param {Content} content */
function fill(parent, content) {
  parent.replaceChildren();
  append(parent, content);
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {string} classes @param {Content[]} content
 */
function el(tag, classes, ...content) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  return append(element, content);
}

/** @param {string} classes @param {Content[]} content */
const div = (classes, ...content) => el("div", classes, content);
/** @param {string} classes @param {Content[]} content */
const span = (classes, ...content) => el("span", classes, content);
/** @param {string} classes @param {string} href @param {Content[]} content */
const link = (classes, href, ...content) => Object.assign(el("a", classes, content), { href });
/** @param {string} classes @param {() => unknown} onclick @param {Content[]} content */
const button = (classes, onclick, ...content) => Object.assign(el("button", classes, content), { onclick });
/** @template {HTMLElement} E @param {E} element @param {string | undefined} title */
const titled = (element, title) => Object.assign(element, { title: title ?? "" });

/** @param {number} bytes */
function sizeText(bytes) {
  let unit = 0;
  for (; bytes >= 999.5; unit++) bytes /= 1000;
  return unit ? `${bytes.toFixed(bytes < 9.995 ? 2 : bytes < 99.95 ? 1 : 0)} ${"kMGTP"[unit - 1]}B` : `${bytes} B`;
}

const COUNTS = new Intl.NumberFormat("en-US");
/** @param {number} count */
const countText = (count) => COUNTS.format(count);
/** @param {number} count @param {string} one */
const plural = (count, one, many = one + "s") => `${countText(count)} ${count === 1 ? one : many}`;
/** @param {number} part @param {number} whole */
const shareText = (part, whole) => (part > 0 && part < whole / 2000 ? "<0.1%" : `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`);
const liveBytes = () => known("overview")?.total?.bytes ?? 0;
