// What is alive, sorted and searched within the page.

const GROUPINGS = ["constructor", "kind", "module", "package", "source", "cost-centre", "size"];
const CENSUS_AT_ONCE = 100;

/** @type {Record<string, (a: CensusRow, b: CensusRow) => number>} */
const ORDERS = {
  name: (a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)),
  objects: (a, b) => b.objects - a.objects,
  average: (a, b) => b.bytes / b.objects - a.bytes / a.objects,
  bytes: (a, b) => b.bytes - a.bytes,
};

/**
 * Where a row leads depends on what it counts.
 * @param {CensusRow} each @param {string} by
 */
function censusName({ name, label }, by) {
  if (name.startsWith("(") && by !== "constructor") return span("name dim", name);
  if (by === "module" || by === "package") return link("name", urlOf("census", { find: name }), name);
  return ["constructor", "kind", "source"].includes(by) ? typeLink(name, by === "constructor" ? label : name) : span("name", name);
}

/** @param {CensusRow[]} rows @param {string} by @param {number} whole @returns {Content} */
function censusRows(rows, by, whole) {
  return paged(rows, CENSUS_AT_ONCE, (each) => row(
    span("cell", censusName(each, by),
      each.guessed_bytes && titled(span("badge", "guess"), `The module or package of ${sizeText(each.guessed_bytes)} is inferred`),
      span("dim clipped", each.source ?? each.package)),
    span("figure", countText(each.objects)), size(Math.round(each.bytes / each.objects), "dim"), size(each.bytes), share(each.bytes, whole)));
}

VIEWS.census = {
  title: "Census",
  isOffered: () => Boolean(known("census", "constructor")),
  async render(parameters) {
    const by = parameters.get("by") ?? "constructor", sort = parameters.get("sort") ?? "bytes";
    const census = await ask("census", by);
    const isReversed = sort.startsWith("-"), key = Object.keys(ORDERS).find((name) => name === sort.replace("-", "")) ?? "bytes";
    const sorted = [...census.rows].sort((a, b) => (isReversed ? -1 : 1) * ORDERS[key](a, b));
    const filter = Object.assign(el("input", "filter"), { type: "search", placeholder: "Filter by name, package or source", value: parameters.get("find") ?? "" });
    const body = div(""), sum = span(""), choices = span("");

    /** @param {string} name */
    const heading = (name) => link(name === key ? "chosen" : "", urlWith({ sort: name === sort ? `-${name}` : name }),
      name, name === key && (isReversed === (key === "name") ? " ▾" : " ▴"));
    function update() {
      const wanted = filter.value.toLowerCase();
      const rows = sorted.filter((each) => [each.name, each.package, each.source].some((text) => text?.toLowerCase().includes(wanted)));
      fill(sum, `${plural(rows.length, "row")}, ${sizeText(rows.reduce((bytes, each) => bytes + each.bytes, 0))}`);
      fill(choices, switcher("by", GROUPINGS.filter((name) => known("census", name)), by));
      fill(body, [table("100px 80px 80px 150px", [...Object.keys(ORDERS).map(heading), "Of the heap"], censusRows(rows, by, census.total.bytes)),
        !rows.length && remark("Nothing matches."), omitted(census.omitted_rows, "row")]);
    }
    filter.oninput = () => {
      history.replaceState(history.state, "", urlWith({ find: filter.value }));
      stage.dataset.shows = location.hash;
      update();
    };
    update();
    return card("What is alive", sum, div("toolbar", filter, choices), body);
  },
};
