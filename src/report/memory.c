#include "heapwright/memory.h"

#include "report/paragraph.h"
#include "report/parts.h"

static const char *const CLASSES[HW_OCCUPANCY_CLASSES] = {"empty", "≤25%", "≤50%", "≤75%", "≤100%"};

static uint64_t units_in(const hw_occupancy *occupancy) {
    uint64_t units = 0;
    for (int i = 0; i < HW_OCCUPANCY_CLASSES; i++)
        units += occupancy->counts[i];
    return units;
}

static void put_occupancy(const hw_output *output, const char *name, const hw_occupancy *occupancy) {
    if (!units_in(occupancy))
        return;
    for (int i = 0; i < HW_OCCUPANCY_CLASSES; i++)
        hw_put(output, HW_PLAIN, "%9s ", hw_count_text(occupancy->counts[i]).text);
    hw_put(output, HW_PLAIN, " %s\n", name);
}

static void put_blocks(const hw_output *output, const hw_memory *memory) {
    if (memory->generation_count > 1) {
        hw_put(output, HW_DIM, "\n%9s %9s %7s  generation\n", "blocks", "live", "share");
        for (size_t i = 0; i < memory->generation_count; i++) {
            const hw_generation *each = &memory->generations[i];
            hw_put(output, HW_PLAIN, "%9s %9s %7s  %zu%s\n", hw_size_text(each->bytes).text,
                   hw_size_text(each->live).text, hw_share_text(each->live, each->bytes).text, i,
                   i ? "" : ", with the nursery");
        }
    }
    if (!memory->blocks.unit)
        return;
    hw_put(output, HW_PLAIN, "\n");
    for (int i = 0; i < HW_OCCUPANCY_CLASSES; i++)
        hw_put(output, HW_DIM, "%*s ", i ? 11 : 9, CLASSES[i]); /* "≤" is three bytes */
    hw_put(output, HW_DIM, " occupancy\n");
    put_occupancy(output, "blocks, by live bytes", &memory->blocks);
    put_occupancy(output, "pinned blocks, by live bytes", &memory->pinned_blocks);
    put_occupancy(output, "megablocks, by blocks in use", &memory->megablocks);
}

static hw_error *print_text(const hw_memory *memory, const hw_output *output) {
    hw_put_heading(output, &memory->about);
    hw_put_notes(output, &memory->about);
    if (!memory->measured)
        hw_put_paragraph(
            output, HW_WARNING, 0, 0,
            "This target does not say which pages were resident, so all that it holds is counted.");
    hw_put(output, HW_DIM, "\n%9s %7s\n", "bytes", "share");
    for (const hw_memory_row *row = memory->rows; row < memory->rows + HW_ACCOUNTS; row++) {
        if (!row->bytes)
            continue;
        hw_put(output, HW_PLAIN, "%9s %7s  ", hw_size_text(row->bytes).text,
               hw_share_text(row->bytes, memory->resident).text);
        hw_put(output, HW_NAME, "%-19s", row->name);
        hw_put(output, HW_DIM, "%s\n", row->meaning);
    }
    hw_put(output, HW_BOLD, "%9s %7s  %s\n", hw_size_text(memory->resident).text, "",
           memory->measured ? "resident" : "in all");
    if (memory->swapped)
        hw_put(output, HW_PLAIN, "%9s %7s  swapped out, besides\n", hw_size_text(memory->swapped).text, "");
    uint64_t live = memory->about.total.bytes,
             present = memory->rows[HW_LIVE_OBJECTS].bytes + memory->rows[HW_UNUSED_STACK].bytes;
    if (present < live - live / 100)
        hw_put(output, HW_PLAIN, "%9s %7s  live but not resident: never written to, or swapped out\n",
               hw_size_text(live - present).text, "");
    put_blocks(output, memory);
    for (size_t i = 0; i < memory->explanation_count; i++) {
        hw_put(output, HW_PLAIN, "\n");
        hw_put_paragraph(output, HW_PLAIN, 0, 0, memory->explanations[i]);
    }
    return hw_finish_output(output->stream);
}

void hw_json_memory_rows(hw_json *json, const char *key, const hw_memory *memory) {
    hw_json_open_array(json, key);
    for (const hw_memory_row *row = memory->rows; row < memory->rows + HW_ACCOUNTS; row++) {
        hw_json_open_object(json, NULL);
        hw_json_string(json, "name", row->name);
        hw_json_number(json, "bytes", row->bytes);
        hw_json_string(json, "meaning", row->meaning);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

static void json_occupancy(hw_json *json, const char *key, const hw_occupancy *occupancy) {
    if (!occupancy->unit)
        return;
    hw_json_open_object(json, key);
    hw_json_number(json, "unit", occupancy->unit);
    hw_json_open_array(json, "counts");
    for (int i = 0; i < HW_OCCUPANCY_CLASSES; i++)
        hw_json_number(json, NULL, occupancy->counts[i]);
    hw_json_close_array(json);
    hw_json_close_object(json);
}

hw_error *hw_print_memory(const hw_memory *memory, const hw_output *output) {
    if (!output->json)
        return print_text(memory, output);
    hw_json json;
    HW_TRY(hw_json_begin(&json, output->stream, &memory->about));
    hw_json_totals(&json, &memory->about);
    hw_json_number(&json, "resident", memory->resident);
    hw_json_bool(&json, "measured", memory->measured);
    hw_json_number(&json, "swapped", memory->swapped);
    hw_json_number(&json, "reserved", memory->reserved);
    hw_json_memory_rows(&json, "rows", memory);
    hw_json_open_array(&json, "generations");
    for (size_t i = 0; i < memory->generation_count; i++) {
        hw_json_open_object(&json, NULL);
        hw_json_number(&json, "bytes", memory->generations[i].bytes);
        hw_json_number(&json, "live", memory->generations[i].live);
        hw_json_close_object(&json);
    }
    hw_json_close_array(&json);
    hw_json_open_object(&json, "occupancy");
    json_occupancy(&json, "blocks", &memory->blocks);
    json_occupancy(&json, "pinned_blocks", &memory->pinned_blocks);
    json_occupancy(&json, "megablocks", &memory->megablocks);
    hw_json_close_object(&json);
    hw_json_strings(&json, "explanations", memory->explanations, memory->explanation_count);
    return hw_json_end(&json);
}
