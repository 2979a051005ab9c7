// A console for the same SQL as the query command's.

const SQL_EXAMPLES = {
  "Largest types": "SELECT name, objects, bytes FROM types ORDER BY bytes DESC LIMIT 20",
  "Largest holders": "SELECT address, name, retained, path(address) AS path\nFROM (SELECT * FROM objects WHERE dominator IS NULL ORDER BY retained DESC LIMIT 10)",
  "Largest byte arrays": "SELECT address, bytes, preview(address) AS value\nFROM (SELECT * FROM objects WHERE type IN (SELECT id FROM types WHERE role = 'bytes') ORDER BY bytes DESC LIMIT 20)",
  "Where threads are": "SELECT name, count(DISTINCT thread) AS threads FROM frames GROUP BY name ORDER BY threads DESC LIMIT 20",
};
const SQL_TABLES = {
  objects: "address, type, name, kind, bytes, retained, dominator, referrers, parent, depth",
  edges: "source, slot, target",
  types: "id, name, kind, role, objects, bytes, module, package, source",
  roots: "kind, name, target, thread",
  threads: "id, label, state, address, stack_bytes, retained, waits_for",
  frames: "thread, level, count, name, file, line",
};

/** @param {Answers["sql"]} answer */
function resultOf({ columns, rows, truncated }) {
  /** @param {string | number | null} cell */
  const cellOf = (cell) => typeof cell === "number" ? el("td", "figure", Number.isInteger(cell) ? countText(cell) : String(cell))
    : el("td", "name", cell === null ? span("dim", "NULL") : /^0x[0-9a-f]+$/.test(cell) ? link("", urlOf("object", { what: cell }), cell) : cell);
  return card("Result", (truncated ? "the first " : "") + plural(rows.length, "row"), div("result", el("table", "",
    el("tr", "headings", columns.map((name, i) => el("th", typeof rows[0]?.[i] === "number" ? "figure" : "", name))),
    rows.map((cells) => Object.assign(el("tr", "row", cells.map(cellOf)), { tabIndex: -1 })))));
}

VIEWS.sql = {
  title: "SQL",
  isOffered: () => IS_LIVE,
  async render(parameters) {
    const text = parameters.get("run") ?? "";
    const editor = Object.assign(el("textarea", "name"), { value: text, rows: 5, spellcheck: false, ariaLabel: "SQL", placeholder: SQL_EXAMPLES["Largest types"] });
    function run() {
      const before = location.hash;
      location.hash = urlOf("sql", { run: editor.value.trim() || editor.placeholder });
      if (location.hash === before) showView();
    }
    editor.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
    };
    const result = text && (await cardOr("Result", async () => resultOf(await ask("sql", text))));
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
