// What has changed since the baseline.

const CHANGES_AT_ONCE = 10;

/** @param {number} change @param {(amount: number) => string} spell */
const signed = (change, spell) => (change > 0 ? "+" : change < 0 ? "−" : "") + spell(Math.abs(change));

/** @param {string} title @param {Change[]} changes @param {number} left @param {(name: string) => Content} nameOf */
function changesCard(title, changes, left, nameOf) {
  const largest = Math.max(...changes.map((each) => Math.abs(each.bytes)));
  return card(title, "", changes.length ? table("90px 72px 72px 84px 110px", ["Name", "Objects", "Before", "Now", "Change", ""], paged(changes, CHANGES_AT_ONCE, (each) => row(
    span("cell", nameOf(each.name), each.holder && titled(span("dim clipped", `in ${each.holder}`), each.holder)),
    span("figure dim", signed(each.objects, countText)), size(each.old.bytes, "dim"), size(each.new.bytes),
    span(`figure ${each.bytes > 0 ? "grew" : "shrank"}`, signed(each.bytes, sizeText)),
    span(`share ${each.bytes > 0 ? "grew" : "shrank"}`, bar(Math.abs(each.bytes), largest))))) : remark("Nothing changed."), omitted(left, "change"));
}

VIEWS.growth = {
  title: "Growth",
  isOffered: () => Boolean(known("diff")),
  async render() {
    const { target, total, rows, holders, omitted_rows, omitted_holders } = await ask("diff");
    return [
      newCaveatsOf({ ...target, notes: ["Part of the baseline was missing, so growth may be overstated."] }),
      div("tiles", tile("Baseline", sizeText(total.old.bytes), plural(total.old.objects, "object")),
        tile("Now", sizeText(total.new.bytes), plural(total.new.objects, "object")),
        tile("Change", span(total.bytes > 0 ? "grew" : "shrank", signed(total.bytes, sizeText)), `${signed(total.objects, countText)} objects`)),
      div("column", changesCard("By holder", holders, omitted_holders, (name) => titled(span("name", name), name)),
        changesCard("By type", rows, omitted_rows, typeLink)),
    ];
  },
};
