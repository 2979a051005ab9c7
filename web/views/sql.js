// A console for the same SQL as the query command's.

const SQL_EXAMPLES = {
  "Largest types": "SELECT name, objects, bytes FROM types ORDER BY bytes DESC LIMIT 20",
  "Largest holders": "SELECT address, name, retained, path(address) AS path\nFROM (SELECT * FROM objects WHERE dominator IS NULL ORDER BY retained DESC LIMIT 10)",
  "Largest byte arrays": "SELECT address, bytes, preview(address) AS value\nFROM (SELECT * FROM objects WHERE type IN (SELECT id FROM types WHERE role = 'bytes') ORDER BY bytes DESC LIMIT 20)",
  "Where threads are": "SELECT name, count(DISTINCT thread) AS threads FROM frames GROUP BY name ORDER BY threads DESC LIMIT 20",
};
const SQL_PATIENCE_MS = 50;
const SQL_TABLES = {
  objects: "address, type, name, kind, bytes, retained, dominator, referrers, parent, depth",
  edges: "source, slot, target",
  types: "id, name, kind, role, objects, bytes, module, package, source",
  roots: "kind, name, target, thread",
  threads: "id, label, state, address, stack_bytes, retained, waits_for",
  frames: "thread, level, count, name, file, line",
};

/** @param {Answers["sql"]} answer */
function resultOf({ target, columns, rows, truncated }) {
  /** @param {string | number | null} cell */
  const cellOf = (cell) => typeof cell === "number" ? el("td", "figure", Number.isInteger(cell) ? countText(cell) : String(cell))
    : el("td", "name", cell === null ? span("dim", "NULL") : /^0x[0-9a-f]+$/.test(cell) ? link("", urlOf("object", { what: cell }), cell) : cell);
  if (!columns.length) return card("Result", "", remark("Done. The statement gives no rows."));
  return card("Result", (truncated ? "the first " : "") + plural(rows.length, "row"), newCaveatsOf(target), div("result", el("table", "",
    el("tr", "headings", columns.map((name, i) => el("th", typeof rows[0]?.[i] === "number" ? "figure" : "", name))),
    rows.map((cells) => Object.assign(el("tr", "row", cells.map(cellOf)), { tabIndex: -1 })))));
}

/**
 * The last statement. It runs on while other views are shown, and going back to it does not run it again.
 * @type {{text: string, began: number, result: Promise<Content>} | undefined}
 */
let statement;

/** @param {string} text */
function startStatement(text) {
  return (statement = { text, began: performance.now(), result: cardOr("Result", async () => resultOf(await ask("sql", text))) });
}

/** @param {string} text */
async function resultFor(text) {
  const { began, result } = statement?.text === text ? statement : startStatement(text);
  const early = await Promise.race([result, new Promise((resolve) => setTimeout(resolve, SQL_PATIENCE_MS))]);
  if (early) return /** @type {Content} */ (early);
  const clock = span("");
  const tick = () => fill(clock, `for ${Math.floor((performance.now() - began) / 1000)} s`);
  const timer = setInterval(tick, 250);
  tick();
  const holder = div("", card("Running", [clock, button("primary stop", () => fetch("stop"), "Stop")], remark("The other views answer meanwhile.")));
  result.then((content) => {
    clearInterval(timer);
    fill(holder, content);
  });
  return holder;
}

VIEWS.sql = {
  title: "SQL",
  isOffered: () => IS_LIVE,
  async render(parameters) {
    const text = parameters.get("run") ?? "";
    const editor = Object.assign(el("textarea", "name"), { value: text, rows: 5, spellcheck: false, ariaLabel: "SQL", placeholder: SQL_EXAMPLES["Largest types"] });
    function run() {
      const before = location.hash;
      statement = undefined;
      location.hash = urlOf("sql", { run: editor.value.trim() || editor.placeholder });
      if (location.hash === before) showView(true);
    }
    editor.setSelectionRange(text.length, text.length);
    editor.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
    };
    const result = text && (await resultFor(text));
    return div("columns sidebar",
      div("column",
        card("Query", "Ctrl-Enter runs it", div("toolbar", editor),
          div("chips", Object.entries(SQL_EXAMPLES).map(([name, example]) => link("chip", urlOf("sql", { run: example }), name)), button("primary end", run, "Run"))),
        result),
      card("Tables", "", Object.entries(SQL_TABLES).map(([name, columns]) =>
        remark(link("table-name", urlOf("sql", { run: `SELECT ${columns} FROM ${name} LIMIT 20` }), name), columns)),
        remark(span("table-name", "functions"), "preview(address), path(address), contents(address)")));
  },
};
