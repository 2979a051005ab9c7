// Parts that several views share. Whatever has the class "row" can be reached with the arrow keys.

const HUES = [214, 168, 36, 268, 344, 96, 192, 16];

/** @template {HTMLElement} E @param {E} element @param {number} index */
function tinted(element, index) {
  element.style.setProperty("--hue", String(HUES[index % HUES.length]));
  return element;
}

/** @param {Content} title @param {Content} aside @param {Content[]} content */
const card = (title, aside, ...content) => el("section", "card", el("header", "", el("h2", "", title), span("aside", aside)), content);
/** @param {Content[]} content */
const remark = (...content) => el("p", "remark", content);
/** @param {number} count @param {string} noun */
const omitted = (count, noun) => count > 0 && remark(`and ${plural(count, "smaller " + noun)}`);

/** @param {Target | undefined} target */
const caveatsOf = (target) => target && !target.complete && div("banner", el("b", "", "Incomplete "), target.notes.join(" "));
/**
 * Those of one answer, unless the whole page carries some.
 * @param {Target} target
 */
const newCaveatsOf = (target) => known("overview")?.target.complete && caveatsOf(target);

/**
 * The names that are offered for a misspelt one become links.
 * @param {unknown} error
 */
function failure(error) {
  const [, message, nearest] = /^(.*?)(?:(?<=; the nearest names are )(.*))?$/s.exec(error instanceof Error ? error.message : String(error)) ?? [];
  return el("p", "remark failure", message, nearest?.split(", ").map((name, i) => [i && ", ", typeLink(name)]));
}

/** @param {string} label @param {Content} value @param {Content} [detail] */
const tile = (label, value, detail) => div("tile", span("label", label), el("strong", "", value), span("dim", detail));

/**
 * A card fails on its own.
 * @param {string} title @param {() => Promise<Content>} make
 */
const cardOr = (title, make) => make().catch((error) => card(title, "", failure(error)));

/** @param {number} part @param {number} whole */
function bar(part, whole) {
  const filled = span("");
  filled.style.width = `${whole ? Math.min(100, (100 * part) / whole) : 0}%`;
  return span("bar", filled);
}

/** @param {number} part @param {number} whole */
const share = (part, whole) => span("share", bar(part, whole), span("figure dim", shareText(part, whole)));
/** @param {number} bytes */
const size = (bytes, classes = "") => titled(span(`figure ${classes}`, sizeText(bytes)), plural(bytes, "byte"));

/** The qualifier at the start of a name, or after its kind. */
const QUALIFIER = /^([A-Z_]+ )?((?:\p{Lu}[\p{L}\p{N}_']*\.)+)(.+)$/su;

/** @param {string} name */
function qualified(name) {
  const [, kind, module, rest] = QUALIFIER.exec(name) ?? [];
  return module ? [kind, span("module", module), rest] : name;
}

/** @param {string} name */
const shortName = (name) => name.replace(QUALIFIER, "$1$3");

/** @param {string} name */
function typeLink(name, what = name) {
  const canOpen = IS_LIVE || known("paths", what);
  return titled(canOpen ? link("name", urlOf("type", { what }), qualified(name)) : span("name", qualified(name)), name);
}

/**
 * A report has no page for an object.
 * @param {string | undefined} address @param {Content[]} content
 */
function objectLink(address, ...content) {
  return IS_LIVE && address && Number(address) ? link("name", urlOf("object", { what: address }), content) : span("name", content);
}

/** @param {string} setting @param {string[]} choices @param {string} chosen */
function switcher(setting, choices, chosen) {
  return span("switcher", choices.map((choice) => link(choice === chosen ? "chosen" : "", urlWith({ [setting]: choice }), choice)));
}

/** @param {Content[]} cells */
const row = (...cells) => Object.assign(div("row", cells), { tabIndex: -1 });

/**
 * Headings after the first are over figures.
 * @param {string} columns @param {Content[]} headings @param {Content[]} rows
 */
function table(columns, headings, ...rows) {
  const element = div("table", headings.length && div("headings", headings.map((text, i) => span(i ? "figure" : "", text))), rows);
  element.style.setProperty("--columns", `minmax(0, 1fr) ${columns}`);
  return element;
}

/**
 * A row of a tree. Its children are made when it is first opened.
 * @param {number} depth @param {Content} label @param {Content[]} cells
 * @param {false | (() => Content | Promise<Content>)} makeChildren
 */
function branch(depth, label, cells, makeChildren, isOpen = false) {
  const children = div("");
  const twisty = makeChildren ? button("twisty", () => setOpen(Boolean(children.hidden))) : span("twisty");
  const first = span("cell", twisty, label);
  first.style.paddingLeft = `min(${depth * 14}px, 50%)`;

  /** @param {boolean} open */
  function setOpen(open) {
    children.hidden = !open;
    twisty.setAttribute("aria-expanded", String(open));
    if (!open || !makeChildren || children.dataset.made) return;
    children.dataset.made = "yes";
    const made = makeChildren();
    if (made instanceof Promise) made.catch(failure).then((content) => fill(children, content));
    else fill(children, made);
  }
  if (makeChildren) {
    Object.assign(twisty, { tabIndex: -1, ariaLabel: "Expand" });
    setOpen(isOpen);
  }
  return div("branch", row(first, cells), children);
}

/** @param {string[]} names */
const cliqueOf = (names) => names.map((name, i) => [i && " ⇄ ", qualified(name)]);

/** @param {Step} step @param {boolean} isRoot */
function stepName(step, isRoot) {
  if (isRoot) return span("root", step.name);
  const names = step.clique ?? [step.name];
  return [titled(objectLink(step.address, cliqueOf(names)), names.join("\n")), step.repeat > 1 && span("badge", `×${countText(step.repeat)}`)];
}

/**
 * A path from a root, a step a line.
 * @param {Step[]} steps
 */
const pathOf = (steps) => div("path", steps.map((step, i) => row(span("cell", stepName(step, !i), titled(span("dim clipped", step.via), step.via)))));

/**
 * The same in one line.
 * @param {Step[]} steps
 */
const trailOf = (steps) => div("trail", steps.map((step, i) => span("", i && span("dim", "→"), stepName(step, !i))));

/**
 * Gives way to the rows that it stands for.
 * @param {number} depth @param {number} count @param {() => Promise<Content>} makeRows
 */
function moreRow(depth, count, makeRows) {
  const more = button("more", async () => {
    more.disabled = true;
    fill(holder, await makeRows().catch(failure));
    rowsIn(holder)[0]?.focus({ preventScroll: true });
  }, `${countText(count)} more…`);
  const holder = div("", branch(depth, more, [], false));
  return holder;
}

/**
 * The first rows, and then `atOnce` more each time that more are asked for.
 * @template T @param {T[]} items @param {number} atOnce @param {(item: T) => Content} rowOf @returns {Content}
 */
function paged(items, atOnce, rowOf, depth = 0, first = atOnce) {
  const rest = items.slice(first);
  return [items.slice(0, first).map(rowOf), rest.length && moreRow(depth, rest.length, async () => paged(rest, atOnce, rowOf, depth))];
}

/**
 * Those that can be seen.
 * @param {Element} parent
 */
const rowsIn = (parent) => [.../** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll(".row"))].filter((each) => each.offsetParent);
