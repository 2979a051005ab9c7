// The first screen: findings, the ledger, and the way into each other view.

const OVERVIEW_TYPES = 8, HOLDERS_TITLE = "What holds the memory";
/** @type {Record<string, string>} */
const RUNTIMES = { ghc: "GHC", ddc: "DDC", mercury: "Mercury", statepoint: "LLVM" };

/** @param {Finding} finding @param {number} index */
function findingOf(finding, index) {
  const heading = el("summary", "",
    el("strong", "", (finding.estimated ? "≈ " : "") + sizeText(finding.bytes)),
    span("badge warning", finding.kind), span("summary", finding.summary));
  const details = el("details", "finding", heading, finding.path.length && trailOf(finding.path),
    el("p", "remedy", el("b", "", "Remedy "), finding.remedy));
  return Object.assign(details, { open: index < 2 });
}

/** @param {Answers["memory"]} memory */
function ledgerOf(memory) {
  const rows = memory.rows.filter((each) => each.bytes).sort((a, b) => b.bytes - a.bytes);
  const large = rows.filter((each) => each.bytes >= memory.resident / 200);
  const rest = rows.slice(large.length);
  if (rest.length)
    large.push({ name: "other", bytes: rest.reduce((sum, each) => sum + each.bytes, 0), meaning: rest.map((each) => each.name).join(", ") });
  const parts = large.map((each, i) => {
    const part = titled(tinted(span(""), i), `${each.name}: ${sizeText(each.bytes)}`);
    part.style.flexGrow = String(each.bytes);
    return part;
  });
  return card("Memory", `${sizeText(memory.resident)} ${memory.measured ? "resident" : "in all"}`, div("stack", parts),
    table("64px 48px", [], large.map((each, i) => row(
      titled(span("cell", tinted(span("swatch"), i), span("", each.name), span("dim clipped", each.meaning)), each.meaning),
      size(each.bytes), span("figure dim", shareText(each.bytes, memory.resident))))),
    memory.explanations.length && el("details", "advice", el("summary", "", "Why the runtime keeps this much"), memory.explanations.map((text) => remark(text))));
}

/** @param {Answers["overview"]} overview */
function tilesOf({ target, total, guessed, resident, collections, settings, threads }) {
  const runs = collections.reduce((sum, count) => sum + count, 0);
  const flags = settings.filter(({ name }) => name.startsWith("-")).map(({ name, value }) => name + value).join(" ");
  return div("tiles",
    resident && tile("Resident", sizeText(resident),
      target.pause_ms ? `paused for ${target.pause_ms.toFixed(1)} ms` : target.time && `on ${new Date(1000 * target.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`),
    total?.objects && tile("Live heap", sizeText(total.bytes),
      [plural(total.objects, "object"), guessed?.bytes && `, ${sizeText(guessed.bytes)} guessed`]),
    tile("Threads", countText(threads.total), target.signal ? `ended by signal ${target.signal}` : `the program was ${target.state}`),
    collections.length && tile("Collections", countText(runs), collections.length > 1 && `${countText(collections[collections.length - 1])} major`),
    titled(tile("Runtime", `${RUNTIMES[target.runtime] ?? target.runtime} ${target.version ?? ""}`, flags),
      settings.map(({ name, value }) => `${name} ${value}`).join("\n")));
}

VIEWS.overview = {
  title: "Overview",
  async render() {
    const overview = await ask("overview");
    const { findings } = overview;
    const memory = known("memory"), census = known("census", "constructor"), threads = known("threads");
    const stuck = threads?.deadlocks.reduce((sum, each) => sum + each.count + each.behind, 0);
    const holders = await ask("retained").then(
      (retained) => card(HOLDERS_TITLE, link("", urlOf("retained"), "All holders →"), chartOf(topHolder(retained), [], "treemap", 336)),
      (error) => card(HOLDERS_TITLE, "", remark(error.message)));
    return [
      tilesOf(overview),
      stuck && link("banner", urlOf("threads"), el("b", "", "Deadlock "), unlistedDeadlocks() && "More than ", `${plural(stuck, "thread")} can never go on. See who waits for whom →`),
      threads?.stalls.map((stall) => link("banner", urlOf("threads"), stallOf(stall))),
      div("columns wide-left",
        div("column",
          findings && card("Findings", "", findings.length ? findings.map(findingOf) : remark("No known cause of growth was found."),
            omitted(overview.omitted_findings ?? 0, "finding")),
          holders),
        div("column",
          memory && ledgerOf(memory),
          census && card("What fills it", link("", urlOf("census"), "All types →"),
            table("64px 110px", [], census.rows.slice(0, OVERVIEW_TYPES).map((each) =>
              row(span("cell", typeLink(each.name, each.label)), size(each.bytes), share(each.bytes, census.total.bytes))))))),
    ];
  },
};
