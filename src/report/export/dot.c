/* A diagram in Graphviz's language. */
#include "report/export/formats.h"

#include "analysis/objects/diagram.h"
#include "base/figures.h"

#include <inttypes.h>
#include <math.h>

/* Graphviz's time grows far faster than the graph. */
enum { DEFAULT_TYPES = 25, DEFAULT_OBJECTS = 40, DEFAULT_DEPTH = 3, MAX_BOXES = 2000 };

/* Within quotes, Graphviz still reads backslashes and HTML's entities. */
static void put_text(FILE *stream, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', stream);
        fputc(*text, stream);
        if (*text == '&')
            fputs("amp;", stream);
    }
}

static void put_others(FILE *stream, uint64_t count, const char *noun) {
    if (count)
        fprintf(stream, "\\n+ %s %s%s", hw_count_text(count).text, noun, hw_plural(count));
}

static void put_box(FILE *stream, const hw_diagram *diagram, size_t index, uint64_t total) {
    const hw_box *box = &diagram->boxes.at[index];
    fprintf(stream, "  n%zu [label=\"", index);
    put_text(stream, box->name);
    if (!box->amount.objects) {
        fputs("\", shape=ellipse, style=filled, fillcolor=\"#dcebff\"];\n", stream);
        return;
    }
    if (box->address)
        fprintf(stream, "\\n0x%" PRIx64 "\\n%s, retains %s", box->address,
                hw_size_text(box->amount.bytes).text, hw_size_text(box->retained).text);
    else
        fprintf(stream, "\\n%s in %s object%s", hw_size_text(box->amount.bytes).text,
                hw_count_text(box->amount.objects).text, hw_plural(box->amount.objects));
    if (box->preview) {
        fputs("\\n= ", stream);
        put_text(stream, box->preview);
    }
    put_others(stream, box->other_referrers, "referrer");
    put_others(stream, box->other_fields, "pointer");
    /* From white to orange, by its share of the heap. */
    double share = sqrt((double)(box->address ? box->retained : box->amount.bytes) / (double)total);
    fprintf(stream, "\", fillcolor=\"#ff%02x%02x\"%s];\n", 255 - (unsigned)(85 * share),
            255 - (unsigned)(170 * share), box->address && !index ? ", penwidth=3" : "");
}

static void put_arrow(FILE *stream, const hw_diagram *diagram, const hw_arrow *arrow) {
    const hw_box *from = &diagram->boxes.at[arrow->from];
    fprintf(stream, "  n%" PRIu32 " -> n%" PRIu32, arrow->from, arrow->to);
    if (from->amount.objects && (!from->address || arrow->count > 1))
        fprintf(stream, " [label=\" ×%s\", penwidth=%d]", hw_count_text(arrow->count).text,
                1 + (int)log10((double)arrow->count) / 2);
    else if (arrow->is_link)
        fputs(" [style=dashed]", stream);
    else if (from->address)
        fprintf(stream, " [label=\" %" PRIu64 "\"]", arrow->slot);
    fputs(";\n", stream);
}

static void put_diagram(FILE *stream, const hw_target *target, const hw_diagram *diagram, const char *what) {
    fputs("digraph heap {\n  graph [fontname=Helvetica, labelloc=t, label=\"", stream);
    put_text(stream, target->image.program);
    if (what && diagram->omitted)
        fprintf(stream, ": around the one of %s matches that retains most",
                hw_count_text(diagram->omitted + 1).text);
    else if (!what)
        fprintf(stream, ": pointers between the %s of %s types that take or retain most",
                hw_count_text(diagram->boxes.count).text,
                hw_count_text(diagram->boxes.count + diagram->omitted).text);
    fprintf(stream,
            "%s\"];\n  node [fontname=Helvetica, fontsize=11, shape=box, style=\"filled,rounded\"];\n"
            "  edge [fontname=Helvetica, fontsize=10, color=gray40];\n",
            target->runtime->incomplete ? " (incomplete)" : "");
    for (size_t i = 0; i < diagram->boxes.count; i++)
        put_box(stream, diagram, i, target->marks.total.bytes);
    HW_EACH(arrow, &diagram->arrows) { put_arrow(stream, diagram, arrow); }
    fputs("}\n", stream);
}

hw_error *hw_export_dot(hw_target *target, const hw_export_query *query, FILE *stream) {
    /* One more than can be drawn is enough to know that there are too many. */
    size_t limit = hw_min(query->limit  ? query->limit
                          : query->what ? DEFAULT_OBJECTS
                                        : DEFAULT_TYPES,
                          (size_t)MAX_BOXES + 1);
    hw_neighbourhood around = {query->what, query->depth ? query->depth : DEFAULT_DEPTH, limit,
                               query->with_values};
    hw_objects *objects = NULL;
    HW_TRY(hw_objects_open(target, &objects));
    HW_SCOPED(hw_diagram_release) hw_diagram diagram = {0};
    hw_error *error = query->what ? hw_draw_neighbourhood(objects, &around, &diagram)
                                  : hw_draw_types(objects, limit, &diagram);
    hw_objects_close(objects);
    HW_TRY(error);
    if (diagram.boxes.count > MAX_BOXES)
        return hw_fail(HW_ERROR_RESOURCES, "Graphviz cannot lay out more than about %s boxes; lower --limit",
                       hw_count_text(MAX_BOXES).text);
    put_diagram(stream, target, &diagram, query->what);
    return NULL;
}
