// Single objects: one of them, all of a type, and the top of the dominator tree.

/** @param {ObjectRow} object @param {Relation} relation @param {number} depth @param {string[]} above */
function objectRow(object, relation, depth, above) {
  const { name, address } = object, isCycle = above.includes(address);
  /* A value starts with its constructor, which the row has already named. */
  const head = `${shortName(name ?? "")} `, preview = name && object.preview?.startsWith(head) ? object.preview.slice(head.length) : object.preview;
  const label = [
    object.field && titled(span("dim field", `${object.field}:`), object.field),
    name ? titled(objectLink(address, qualified(name)), `${name} at ${address}`) : span("badge", "static"),
    object.root && span("badge root", object.root.name), isCycle && span("badge", "cycle"),
    titled(span("preview clipped", preview ?? address), object.preview)];
  return branch(depth, label, name ? [size(object.bytes, "dim"), size(object.retained)] : [],
    IS_LIVE && object[relation] > 0 && !isCycle && (() => objectRows(relation, address, relation, depth + 1, [...above, address])));
}

/**
 * A page of the answer to `question`. Each row opens to its own `relation`.
 * @param {Relation | "matches"} question @param {string} what @param {Relation} relation
 * @param {number} depth @param {string[]} above @returns {Promise<Content>}
 */
async function objectRows(question, what, relation, depth, above, offset = 0) {
  const { count, rows } = await ask(question, what, offset), next = offset + rows.length;
  return [rows.map((object) => objectRow(object, relation, depth, above)),
    IS_LIVE && next < count && moreRow(depth, count - next, () => objectRows(question, what, relation, depth, above, next))];
}

/** @param {string} title @param {Relation | "matches"} question @param {string} what @param {Relation} relation @param {string} noun */
function objectCard(title, question, what, relation, noun, ifEmpty = "None.") {
  return cardOr(title, async () => {
    const { count } = await ask(question, what);
    return card(title, count && plural(count, noun), count
      ? table("60px 68px", ["Object", "Own", "Retained"], await objectRows(question, what, relation, 0, [what])) : remark(ifEmpty));
  });
}

/** @param {string} what */
function pathsCard(what) {
  const title = "Why it is alive";
  return cardOr(title, async () => {
    const { matches, paths, omitted_paths } = await ask("paths", what);
    return card(title, matches.objects > 1 ? "shortest paths from the roots, merged" : "a shortest path from a root",
      paths.map((path) => [
        matches.objects > 1 && div("path-heading", el("strong", "", sizeText(path.bytes)), span("dim", plural(path.objects, "object")), share(path.bytes, matches.bytes)),
        pathOf(path.steps)]),
      omitted(omitted_paths, "path"));
  });
}

/** @param {string} address @param {URLSearchParams} parameters */
function valueCard(address, parameters) {
  const isRaw = parameters.get("as") === "raw", more = Number(parameters.get("more")) || 0;
  const forms = switcher("as", ["value", "raw"], isRaw ? "raw" : "value");
  const shown = async () => {
    if (isRaw) return el("pre", "", JSON.stringify((await ask("raw", address, more)).objects[0]?.fields, null, 2));
    const [{ text, elided }] = (await ask("value", address, more)).values;
    return [el("pre", more ? "tall" : "", text), elided && more < 6 && remark(link("", urlWith({ more: String(more + 1) }), "Show more of it"))];
  };
  return shown().catch(failure).then((content) => card("Value", forms, content));
}

/** @param {Content} name @param {Content[]} facts */
const subjectOf = (name, ...facts) => div("subject", el("h1", "", name), facts.map((fact) => fact && span("fact", fact)));

VIEWS.object = {
  title: "Object",
  tab: "objects",
  async render(parameters) {
    const [object] = (await ask("matches", parameters.get("what") ?? "")).rows;
    const { address, name = "", root, dominator } = object;
    const [value, fields, dominated, paths, referrers] = await Promise.all([
      valueCard(address, parameters),
      objectCard("Fields", "fields", address, "fields", "pointer", "It has no pointers."),
      objectCard("What only it holds", "dominated", address, "dominated", "object", "Nothing: all that it reaches is also reached another way."),
      pathsCard(address),
      objectCard("Referrers", "referrers", address, "referrers", "pointer", "No object points to it; a root does."),
    ]);
    return [
      subjectOf(typeLink(name), span("name", address), object.kind !== name && object.kind, object.source, [el("b", "", sizeText(object.bytes)), " its own"],
        [el("b", "", sizeText(object.retained)), ` retained (${shareText(object.retained, liveBytes())})`],
        dominator ? link("up", urlOf("object", { what: dominator }), "Its dominator ↑") : span("badge root", root?.name ?? "shared by several roots")),
      div("columns", div("column", value, fields), div("column", paths, referrers, dominated)),
    ];
  },
};

VIEWS.type = {
  title: "Type",
  tab: "census",
  async render(parameters) {
    const what = parameters.get("what") ?? "";
    const { matches } = await ask("paths", what);
    const listed = known("census", "constructor")?.rows.find((each) => (each.label ?? each.name) === what);
    const [paths, largest] = await Promise.all([pathsCard(what),
      (IS_LIVE || known("matches", what)) && objectCard("Those that retain most", "matches", what, "fields", "object")]);
    return [
      subjectOf(span("name", qualified(listed?.name ?? what)), listed?.package, listed?.source, el("b", "", plural(matches.objects, "object")),
        [el("b", "", sizeText(matches.bytes)), ` (${shareText(matches.bytes, liveBytes())} of the heap)`]),
      div("columns", div("column", paths), div("column", largest)),
    ];
  },
};

VIEWS.objects = {
  title: "Objects",
  isOffered: () => IS_LIVE && Boolean(known("retained")),
  render: () => objectCard("The dominator tree, object by object", "dominated", "", "dominated", "top-level object"),
};
