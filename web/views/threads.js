// Threads grouped by stack, and a drawing of each deadlock.

const DRAWN_THREADS = 6, NODE_WIDTH = 170, NODE_HEIGHT = 40, NODE_LETTERS = 22;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Content[]} content */
function svg(tag, attributes, ...content) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return append(element, content);
}

/** @param {Thread} thread */
const threadUrl = (thread) => IS_LIVE && urlOf("threads", { what: `thread:${thread.id}` });

/** @param {Answers["threads"]["stalls"][0]} stall */
const stallOf = ({ confirmed, thread, summary }) =>
  [el("b", "", confirmed ? "Stalled " : "Perhaps stalled "), `Thread ${thread.id}${thread.label && ` “${thread.label}”`} ${summary}.`];

const unlistedDeadlocks = () => Math.max(0, (known("overview")?.threads.deadlocks ?? 0) - (known("threads")?.deadlocks.length ?? 0));

/** @typedef {{x: number, y: number, isThread: boolean, lines: string[], href: string | false}} Vertex */

/** @param {Vertex} vertex */
function drawVertex({ x, y, isThread, lines, href }) {
  const shown = lines.filter(Boolean);
  return svg(href ? "a" : "g", { class: isThread ? "thread" : "awaited", transform: `translate(${x} ${y})`, ...(href && { href }) },
    svg("title", {}, shown.join(" ")),
    svg("rect", { x: -NODE_WIDTH / 2, y: -NODE_HEIGHT / 2, width: NODE_WIDTH, height: NODE_HEIGHT, rx: isThread ? NODE_HEIGHT / 2 : 5 }),
    shown.map((line, i) => svg("text", { y: 4 + 15 * i - 7.5 * (shown.length - 1), class: i ? "second" : "" },
      [...line].length > NODE_LETTERS ? `${[...line].slice(0, NODE_LETTERS - 1).join("")}…` : line)));
}

/**
 * From the edge of one box to the edge of the other.
 * @param {Vertex} from @param {Vertex} to
 */
function drawArrow(from, to) {
  const dx = to.x - from.x, dy = to.y - from.y;
  const inside = Math.min((NODE_WIDTH / 2 + 5) / Math.abs(dx), (NODE_HEIGHT / 2 + 5) / Math.abs(dy));
  const [x, y] = [to.x - dx * inside, to.y - dy * inside];
  return svg("g", { class: "arrow" },
    svg("line", { x1: from.x + dx * inside, y1: from.y + dy * inside, x2: x, y2: y }),
    svg("path", { d: "M1 0L-8 4.5V-4.5Z", transform: `translate(${x} ${y}) rotate(${(Math.atan2(dy, dx) * 180) / Math.PI})` }),
    svg("text", { x: from.x + dx / 2, y: from.y + dy / 2 + (dy ? 4 : -7) }, from.isThread ? "waits for" : "held by"));
}

/**
 * A cycle is a ring. Threads that nothing can wake stand beside what they wait for.
 * @param {Deadlock} deadlock
 */
function drawDeadlock({ kind, threads }) {
  const drawn = threads.slice(0, DRAWN_THREADS), vertices = /** @type {Map<string | number, Vertex>} */ (new Map());
  const arrows = /** @type {[string | number, string | number][]} */ ([]);
  for (const thread of drawn) {
    vertices.set(thread.id, { x: 0, y: 0, isThread: true, lines: [`thread ${thread.id}`, thread.label], href: threadUrl(thread) });
    for (const { name, address, held_by } of thread.waits_for.slice(0, 3)) {
      vertices.set(name, { x: 0, y: 0, isThread: false, lines: name.split(/ (?=0x)/), href: IS_LIVE && Boolean(address) && urlOf("object", { what: address }) });
      arrows.push([thread.id, name]);
      if (held_by !== undefined) arrows.push([name, held_by]);
    }
  }
  const all = [...vertices.values()], isRing = kind === "cycle" && all.length > 2;
  /* A ring runs down the right and up the left. */
  const levels = Math.ceil(all.length / 2), pitch = isRing ? 96 : 52, counts = [0, 0];
  all.forEach((vertex, i) => {
    const side = isRing ? Number(i > 0 && i <= levels) : Number(!vertex.isThread);
    const level = !isRing ? counts[side]++ : side ? i - 1 : i && all.length - i;
    Object.assign(vertex, { x: NODE_WIDTH / 2 + 2 + side * (NODE_WIDTH + 110), y: NODE_HEIGHT / 2 + 2 + level * pitch });
  });
  const width = 2 * NODE_WIDTH + 114, height = Math.max(...all.map((vertex) => vertex.y)) + NODE_HEIGHT / 2 + 2;
  return svg("svg", { class: "drawing", viewBox: `0 0 ${width} ${height}`, width },
    arrows.map(([tail, head]) => {
      const from = vertices.get(tail), to = vertices.get(head);
      return from && to && drawArrow(from, to);
    }), all.map(drawVertex));
}

/** @param {Deadlock} deadlock */
function deadlockCard(deadlock) {
  const { kind, count, behind } = deadlock, undrawn = count - Math.min(deadlock.threads.length, DRAWN_THREADS);
  return card([span("badge danger", "deadlock"), kind === "cycle" ? "Each waits for the next" : "Nothing can reach what would wake them"],
    plural(count, "thread"), drawDeadlock(deadlock),
    undrawn > 0 && remark(`and ${plural(undrawn, "more thread")}`), behind > 0 && remark(`Behind them: ${plural(behind, "more thread")}.`));
}

/** @param {Frame} frame @returns {Content} */
function frameRows(frame) {
  const place = frame.file && frame.file + (frame.line ? `:${frame.line}` : "");
  const names = frame.clique ?? [frame.name ?? ""];
  return [
    row(span("cell", span("level dim", countText(frame.level)), titled(span(frame.native ? "name dim" : "name", cliqueOf(names)), names.join("\n")), frame.uncertain && span("badge", "uncertain"),
      frame.count > 1 && span("badge", `×${countText(frame.count)}`), span("dim clipped", frame.remark)), span("dim", place)),
    frame.locals?.map((local) => row(span("cell", span("level"), span("dim", `${local.name ?? local.location ?? "local"} =`),
      span("preview clipped", local.preview ?? local.value ?? local.note), span("dim", local.type)))),
    frame.frames && div("clique", frame.frames.map(frameRows)),
  ];
}

/** @param {ThreadGroup} group */
function groupCard(group) {
  const members = group.threads.map((thread) => {
    const url = threadUrl(thread), name = [`thread ${thread.id}`, thread.label && ` “${thread.label}”`];
    return url ? link("chip", url, name) : span("chip", name);
  });
  const [first] = group.threads, unlisted = group.count - members.length;
  return card([group.deadlocked && span("badge danger", "stuck"), group.internal && span("badge", "runtime"), `${plural(group.count, "thread")} ${group.doing}`],
    group.retained === undefined ? `${sizeText(group.stack_bytes)} of stack` : `${sizeText(group.retained)} retained`,
    div("chips", members, unlisted > 0 && span("dim", `and ${countText(unlisted)} more`),
      group.count === 1 && [first.waits_for.map((awaited) => [span("dim", "waits for"), objectLink(awaited.address, awaited.name)]),
        IS_LIVE && first.address && link("end", urlOf("object", { what: first.address }), "What it holds →")]),
    table("auto", [], group.frames.map(frameRows)),
    group.omitted_frames && remark(`and ${plural(group.omitted_frames, "more frame")}`), group.broken && failure(group.broken));
}

VIEWS.threads = {
  title: "Threads",
  isOffered: () => Boolean(known("threads")),
  async render(parameters) {
    const what = parameters.get("what") ?? "";
    const { total, groups, omitted_groups, deadlocks, stalls } = await ask("threads", what);
    return [
      what ? subjectOf(what, link("up", urlOf("threads"), "All threads ↑")) : subjectOf(plural(total, "thread"), `in ${plural(groups.length + omitted_groups, "group")} of equal stacks`),
      stalls.map((stall) => div("banner", stallOf(stall), ` ${stall.remedy}`)),
      deadlocks.length && div("columns", deadlocks.map(deadlockCard)),
      !what && unlistedDeadlocks() && remark(`and ${plural(unlistedDeadlocks(), "more deadlock")}; “heapwright threads” lists them all`),
      div(groups.length > 2 ? "columns" : "column", groups.map(groupCard)),
      omitted(omitted_groups, "group"),
    ];
  },
};
