// The folded dominator tree, as a chart and as a table. A place in it is a list of children's positions.

const ICICLE_ROW = 24, TREEMAP_HEADING = 21, SHADES = 6, HOLDERS_AT_ONCE = 100, FEWEST_HOLDERS = 4;

/** @param {Answers["retained"]} answer @returns {Holder} */
function topHolder({ retained, rows }) {
  return { name: "All roots", root: { kind: "", name: "" }, address: "0x0", heads: 1, objects: 0, bytes: 0, retained, children: rows };
}

/** @param {Holder} holder */
const holderName = (holder) => holder.container ?? holder.name;

/** @param {Holder} holder */
function holderDetail({ root, container, heads, entries, objects }) {
  if (root) return "";
  if (!container) return objects > 1 ? `×${countText(objects)}` : "";
  return (heads > 1 ? `×${countText(heads)}, ` : "") + (entries ? plural(entries, "entry", "entries") : plural(objects, "node"));
}

/**
 * A hue for each large structure. Its largest part, and all small ones, keep that hue in a deeper shade.
 * @param {d3.Node<Holder>} tree
 */
function coloursOf(tree) {
  const colours = /** @type {Map<d3.Node<Holder> | null, {hue: number, shade: number}>} */ (new Map());
  let hues = 0;
  for (const node of tree.descendants().filter((each) => !each.data.root)) {
    const above = colours.get(node.parent), isApart = node !== node.parent?.children?.[0] && node.value > tree.value / 50;
    colours.set(node, above && !isApart ? { hue: above.hue, shade: Math.min(above.shade + 1, SHADES) } : { hue: hues++, shade: 0 });
  }
  return colours;
}

/** @param {d3.Node<Holder>} node @param {number[]} top @returns {number[]} */
function placeOf(node, top) {
  return node.parent ? [...placeOf(node.parent, top), node.parent.data.children.indexOf(node.data)] : top;
}

/** @param {d3.Node<Holder>} node @param {number[]} top @param {string} style */
function boxOf(node, top, style, { hue, shade } = { hue: 0, shade: 0 }) {
  const holder = node.data, name = holderName(holder), place = placeOf(node, top);
  const width = node.x1 - node.x0, height = node.y1 - node.y0;
  /* The box that is zoomed into leads back out. */
  const at = (node.parent ? place : place.slice(0, -1)).join(".");
  const box = link(holder.root ? "box plain" : "box", urlOf("retained", { at, as: style }),
    width > 44 && height > 17 && [el("b", "", holder.root ? name : shortName(name)), " ", sizeText(holder.retained), " ", span("dim", holderDetail(holder))]);
  box.style.setProperty("--shade", String(shade));
  Object.assign(box.style, { left: `${node.x0}px`, top: `${node.y0}px`, width: `${width}px`, height: `${height}px` });
  box.tabIndex = -1;
  return titled(tinted(box, hue),
    `${name} ${holderDetail(holder)}\n${sizeText(holder.retained)} retained (${shareText(holder.retained, liveBytes())}), ${sizeText(holder.bytes)} its own`);
}

/** @param {Holder} holder @param {number[]} top @param {string} style @param {number} height */
function chartOf(holder, top, style, height) {
  const chart = div("chart");
  /**
   * Smaller ones would get too few pixels to be drawn.
   * @param {Holder} each
   */
  const partsOf = (each) => each.children.filter((child) => child.retained > holder.retained / 20000);
  const tree = d3.hierarchy(holder, partsOf).sum((each) => partsOf(each).reduce((rest, child) => rest - child.retained, each.retained));
  const colours = coloursOf(tree);
  const levels = 1 + Math.max(...tree.descendants().filter((node) => node.value > tree.value / 300).map((node) => node.depth), 0);
  chart.style.height = `${style === "icicle" ? Math.min(Math.floor(height / ICICLE_ROW), levels) * ICICLE_ROW : height}px`;
  new ResizeObserver(() => {
    const width = chart.clientWidth;
    if (style === "icicle") {
      for (const node of d3.partition().size([width, 1])(tree).descendants())
        Object.assign(node, { x1: node.x1 - 1, y0: node.depth * ICICLE_ROW, y1: (node.depth + 1) * ICICLE_ROW - 2 });
    } else {
      d3.treemap().size([width, height]).paddingInner(2).paddingOuter(3).paddingTop(TREEMAP_HEADING).round(true)(tree);
    }
    const visible = tree.descendants().filter((node) => node.x1 - node.x0 >= 3 && node.y1 - node.y0 >= 3 && node.y0 < height);
    fill(chart, visible.map((node) => boxOf(node, top, style, colours.get(node))));
  }).observe(chart);
  return chart;
}

/** @param {Holder[]} holders @param {number} depth @param {number} whole @returns {Content} */
function holderRows(holders, depth, whole) {
  /* A long tail of small rows would bury the next large one. */
  const large = holders.filter((holder) => holder.retained > whole / 200).length;
  return paged(holders, HOLDERS_AT_ONCE, (holder) => branch(depth,
    [holder.field !== undefined && span("dim", `${holder.field}:`),
      titled(objectLink(holder.address, holder.root ? span("root", holder.name) : qualified(holderName(holder))), holder.name),
      span("dim", holderDetail(holder))],
    [size(holder.bytes, "dim"), size(holder.retained), share(holder.retained, liveBytes())],
    holder.children.length > 0 && (() => holderRows(holder.children, depth + 1, whole)), holder.retained > whole / 20),
  depth, Math.min(HOLDERS_AT_ONCE, Math.max(large, depth ? FEWEST_HOLDERS : 2 * FEWEST_HOLDERS)));
}

VIEWS.retained = {
  title: "Retained",
  isOffered: () => Boolean(known("retained")),
  async render(parameters) {
    const answer = await ask("retained");
    const style = parameters.get("as") === "icicle" ? "icicle" : "treemap";
    const trail = [topHolder(answer)], place = /** @type {number[]} */ ([]);
    for (const position of parameters.get("at")?.split(".").map(Number) ?? []) {
      const next = trail[place.length].children[position];
      if (!next) break;
      trail.push(next);
      place.push(position);
    }
    const holder = trail[place.length];
    const crumbs = trail.map((each, i) => [i && span("dim", "›"),
      link(i === place.length - 1 ? "up" : "", urlWith({ at: place.slice(0, i).join(".") }), holderName(each))]);
    return div("column",
      card(span("crumbs", crumbs), switcher("as", ["treemap", "icicle"], style), chartOf(holder, place, style, Math.max(280, Math.round(innerHeight * 0.45)))),
      card("What would be freed if it went away", "",
        table("80px 80px 150px", ["Holder", "Own", "Retained", "Of the heap"], holderRows(place.length ? [holder] : holder.children, 0, holder.retained)),
        answer.omitted_rows && remark("The smallest holders are left out; their bytes are counted in the rows above them.")));
  },
};
