#include "image/pages.h"

#include "base/file.h"
#include "image/access.h"

#include <errno.h>

uint64_t hw_resident_size(int pid) {
    char text[128];
    const char *second = hw_read_text(text, sizeof text, "/proc/%d/statm", pid) ? strchr(text, ' ') : NULL;
    return second ? strtoull(second, NULL, 10) * HW_PAGE : 0;
}

#define PRESENT (1ULL << 63)
#define SWAPPED (1ULL << 62)
#define FROM_FILE (1ULL << 61)
#define EXCLUSIVE (1ULL << 56)

static hw_error *list_pages(const hw_process *process, hw_range within, uint64_t wanted, uint64_t unwanted,
                            hw_ranges *pages) {
    uint64_t entries[2048];
    size_t first = pages->count;
    for (uint64_t page = within.start; page < within.end;) {
        size_t count = hw_min(HW_COUNT(entries), (within.end - page + HW_PAGE - 1) / HW_PAGE);
        size_t size = count * sizeof *entries;
        if (pread(process->page_map_fd, entries, size, (off_t)(page / HW_PAGE * sizeof *entries)) !=
            (ssize_t)size)
            return HW_APPEND(pages, (hw_range){page, within.end}); /* any of them may be */
        for (size_t i = 0; i < count; i++, page += HW_PAGE) {
            if (!(entries[i] & wanted) || entries[i] & unwanted)
                continue;
            if (pages->count > first && pages->at[pages->count - 1].end == page)
                pages->at[pages->count - 1].end += HW_PAGE;
            else
                HW_TRY(HW_APPEND(pages, (hw_range){page, page + HW_PAGE}));
        }
    }
    return NULL;
}

hw_error *hw_process_private_pages(const hw_process *process, hw_range within, hw_ranges *pages) {
    return list_pages(process, within, PRESENT | SWAPPED, FROM_FILE, pages);
}

/* A page that was only read is the shared page of zeros: present, but not resident. */
static hw_error *list_resident_pages(const hw_process *process, const hw_mapping *mapping, hw_ranges *pages) {
    hw_range whole = {mapping->start, mapping->end};
    if (mapping->resident == whole.end - whole.start)
        return HW_APPEND(pages, whole);
    size_t first = pages->count;
    HW_TRY(list_pages(process, whole, PRESENT, 0, pages));
    uint64_t present = 0;
    for (size_t i = first; i < pages->count; i++)
        present += pages->at[i].end - pages->at[i].start;
    if (present <= mapping->resident)
        return NULL;
    pages->count = first;
    return list_pages(process, whole, EXCLUSIVE, 0, pages);
}

static void add_to_figure(const char *line, const char *label, uint64_t *figure) {
    if (!strncmp(line, label, strlen(label)))
        *figure += hw_field_number(line, label) * HW_KIB;
}

hw_error *hw_process_residency(const hw_process *process, hw_image *image) {
    errno = 0;
    HW_SCOPED_FILE FILE *file = hw_process_open_lines(process, "smaps");
    HW_SCOPED_MEMORY char *line = NULL;
    hw_mapping *mapping = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        if (*line < 'A' || *line > 'Z') {
            mapping = (hw_mapping *)hw_mapping_at(image, strtoull(line, NULL, 16));
            image->has_residency = true;
        } else if (mapping) {
            add_to_figure(line, "Rss:", &mapping->resident);
            add_to_figure(line, "Anonymous:", &mapping->anonymous);
            add_to_figure(line, "LazyFree:", &mapping->lazy);
            add_to_figure(line, "Swap:", &mapping->swapped);
        }
    }
    if (!(file && feof(file)) && (errno == ENOMEM || errno == EMFILE))
        return hw_explain_refusal(process->pid, hw_process_entry(process), errno);
    image->resident = image->has_residency ? 0 : image->resident;
    HW_EACH(each, &image->mappings) {
        /* It may have grown, or been joined to the next, since the capture. */
        each->resident = hw_min(each->resident, each->end - each->start);
        image->resident += each->resident;
        if (!each->path && each->resident)
            HW_TRY(list_resident_pages(process, each, &image->resident_pages));
    }
    hw_ranges_merge(&image->resident_pages);
    return NULL;
}
