/* The notes that a snapshot is written with: the standard ones, for debuggers, and ours. */
#include "image/snapshot.h"

#include "image/files.h"

typedef struct writer {
    FILE *out;
    long header, body; /* of the open note */
} writer;

static void pad(FILE *out) {
    while (ftell(out) % 4 && fputc(0, out) != EOF) {
    }
}

static void begin_note(writer *self, const char *owner, uint32_t type) {
    self->header = ftell(self->out);
    fwrite(&(Elf64_Nhdr){.n_namesz = (uint32_t)strlen(owner) + 1, .n_type = type}, sizeof(Elf64_Nhdr), 1,
           self->out);
    hw_put_string(self->out, owner);
    pad(self->out);
    self->body = ftell(self->out);
}

static void end_note(const writer *self) {
    long end = ftell(self->out);
    fseek(self->out, self->header + (long)offsetof(Elf64_Nhdr, n_descsz), SEEK_SET);
    fwrite(&(uint32_t){(uint32_t)(end - self->body)}, sizeof(uint32_t), 1, self->out);
    fseek(self->out, end, SEEK_SET);
    pad(self->out);
}

static void put_note(writer *self, const char *owner, uint32_t type, const void *bytes, uint64_t size) {
    if (!size)
        return;
    begin_note(self, owner, type);
    fwrite(bytes, 1, size, self->out);
    end_note(self);
}

static void put_process(writer *self, const hw_image *image) {
    char info[HW_INFO_SIZE] = {0};
    memcpy(info + HW_INFO_PID, &image->pid, sizeof image->pid);
    snprintf(info + HW_INFO_NAME, HW_INFO_ARGUMENTS - HW_INFO_NAME, "%s", image->program);
    for (uint64_t i = 0; i < hw_min(image->command_line.size, HW_INFO_SIZE - HW_INFO_ARGUMENTS - 1); i++)
        info[HW_INFO_ARGUMENTS + i] =
            (char)(image->command_line.bytes[i] ? image->command_line.bytes[i] : ' ');
    put_note(self, "CORE", NT_PRPSINFO, info, sizeof info);
    put_note(self, "CORE", NT_AUXV, image->auxiliary.bytes, image->auxiliary.size);
    HW_EACH(thread, &image->threads) {
        uint64_t status[HW_STATUS_SIZE(HW_KERNEL_REGISTER_WORDS) / sizeof(uint64_t)] = {0};
        memcpy((char *)status + HW_STATUS_SIGNAL, &image->signal, sizeof(uint16_t));
        memcpy((char *)status + HW_STATUS_THREAD, &thread->id, sizeof thread->id);
        hw_thread_to_kernel(hw_cpu_of(image), thread, status + HW_STATUS_REGISTERS / sizeof(uint64_t));
        put_note(self, "CORE", NT_PRSTATUS, status, HW_STATUS_SIZE(hw_cpu_of(image)->kernel_words));
    }
}

static void put_files(writer *self, const hw_image *image) {
    uint64_t count = 0;
    HW_EACH(mapping, &image->mappings) { count += !!mapping->path; }
    begin_note(self, "CORE", NT_FILE);
    HW_PUT_WORDS(self->out, count, HW_PAGE);
    HW_EACH(mapping, &image->mappings) {
        if (mapping->path)
            HW_PUT_WORDS(self->out, mapping->start, mapping->end, mapping->file_offset / HW_PAGE);
    }
    HW_EACH(mapping, &image->mappings) {
        if (mapping->path)
            hw_put_string(self->out, mapping->path);
    }
    end_note(self);
}

static void put_summary(writer *self, const hw_image *image) {
    begin_note(self, HW_SNAPSHOT_OWNER, HW_NOTE_SNAPSHOT);
    HW_PUT_WORDS(self->out, HW_SNAPSHOT_VERSION,
                 (uint64_t)image->redacted * HW_SNAPSHOT_REDACTED |
                     (uint64_t)image->has_residency * HW_SNAPSHOT_RESIDENCY,
                 image->time, image->resident);
    hw_put_string(self->out, hw_version());
    hw_put_string(self->out, image->program);
    hw_put_string(self->out, image->caveat);
    end_note(self);
}

static void put_mappings(writer *self, const hw_image *image) {
    begin_note(self, HW_SNAPSHOT_OWNER, HW_NOTE_MAPPINGS);
    HW_EACH(mapping, &image->mappings) {
        HW_PUT_WORDS(self->out, mapping->start, mapping->end, mapping->file_offset,
                     hw_mapping_flags(mapping) | (mapping->shared ? HW_MAPPING_SHARED : 0), mapping->resident,
                     mapping->anonymous, mapping->lazy, mapping->swapped);
        hw_put_string(self->out, mapping->path);
        hw_put_string(self->out, mapping->label);
    }
    end_note(self);
}

static void put_modules(writer *self, hw_image *image, const hw_saved_module *saved) {
    begin_note(self, HW_SNAPSHOT_OWNER, HW_NOTE_MODULES);
    HW_EACH(module, &image->modules) {
        HW_PUT_WORDS(self->out, module->range.start, module->range.end, module->bias, module->data.start,
                     module->data.end, module->zeroed.start, module->zeroed.end,
                     module->is_executable ? HW_MODULE_EXECUTABLE : 0, saved->offset, saved->file.size,
                     saved->debug_offset, saved->debug_file.size);
        hw_put_string(self->out, module->path);
        hw_put_string(self->out, hw_build_id(image, module, &image->arena));
        saved++;
    }
    end_note(self);
}

static void put_threads(writer *self, const hw_image *image) {
    begin_note(self, HW_SNAPSHOT_OWNER, HW_NOTE_THREADS);
    HW_EACH(thread, &image->threads) {
        HW_PUT_WORDS(self->out, hw_renumber_set(hw_cpu_of(image), thread->registers.known));
        HW_PUT_WORDS(self->out, thread->left_asleep ? HW_THREAD_LEFT_ASLEEP : 0);
    }
    end_note(self);
}

void hw_write_notes(FILE *out, hw_image *image, const hw_saved_module *modules, const hw_ranges *captured) {
    writer self = {.out = out};
    put_summary(&self, image);
    put_process(&self, image);
    put_files(&self, image);
    put_note(&self, HW_SNAPSHOT_OWNER, HW_NOTE_COMMAND_LINE, image->command_line.bytes,
             image->command_line.size);
    put_mappings(&self, image);
    put_modules(&self, image, modules);
    put_threads(&self, image);
    put_note(&self, HW_SNAPSHOT_OWNER, HW_NOTE_CAPTURED, captured->at, captured->count * sizeof(hw_range));
    put_note(&self, HW_SNAPSHOT_OWNER, HW_NOTE_RESIDENT, image->resident_pages.at,
             image->resident_pages.count * sizeof(hw_range));
    put_note(&self, HW_SNAPSHOT_OWNER, HW_NOTE_RECORD, image->record.bytes, image->record.size);
    put_note(&self, HW_SNAPSHOT_OWNER, HW_NOTE_SYMBOLS, image->symbol_map, image->symbol_map_size);
}
