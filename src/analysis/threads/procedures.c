#include "analysis/threads/procedures.h"

#include "base/glob.h"
#include "image/debug.h"
#include "image/symbols.h"
#include "image/unwind.h"

#include <inttypes.h>
#include <xxhash.h>

void hw_procedures_release(hw_procedures *self) {
    free(self->names.at);
    hw_map_clear(&self->numbers[0]);
    hw_map_clear(&self->numbers[1]);
    hw_map_clear(&self->number_of_name);
    hw_arena_release(&self->arena);
}

static void name_native(hw_runtime *runtime, uint64_t pc, hw_arena *arena, hw_frame_names *names) {
    const hw_stack_ops *ops = runtime->ops->stacks;
    const hw_module *module = hw_module_at(runtime->image, pc);
    if (module) {
        const char *slash = strrchr(module->path, '/'), *file = slash ? slash + 1 : module->path;
        names->file = hw_arena_escaped(arena, file, strlen(file));
    }
    hw_symbol symbol;
    if (hw_symbol_at(runtime->image, pc, &symbol)) {
        names->plain = hw_arena_escaped(arena, symbol.name, strcspn(symbol.name, "@"));
        names->name = ops->demangle ? ops->demangle(names->plain, arena) : NULL;
        names->name = names->name ? names->name : names->plain;
        hw_source source;
        /* A system library's name says more than its lines do, and its debug file is slow to unpack. */
        bool is_system =
            module && hw_fits_known("@(/usr|)/lib@(64|)/*", module->path) && !module->is_executable;
        if (!is_system && hw_source_at(runtime->image, pc, &source) && source.file) {
            names->file = hw_arena_escaped(arena, source.file, strlen(source.file));
            names->line = source.line;
        }
    } else if (module) {
        /* One name for all of a function, and one that addr2line takes. */
        names->name = hw_arena_format(arena, "%s+0x%" PRIx64, HW_TAKE(names->file),
                                      hw_function_start(runtime->image, pc) - module->bias);
    } else {
        names->name = hw_arena_format(arena, "0x%" PRIx64, pc);
    }
}

void hw_name_frame(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_names *names) {
    const hw_stack_ops *ops = runtime->ops->stacks;
    *names = (hw_frame_names){0};
    if (!(frame->flags & HW_FRAME_NATIVE) && ops->name_frame)
        ops->name_frame(runtime, frame, arena, names);
    if (!names->name)
        name_native(runtime, frame->place, arena, names);
}

hw_error *hw_number_name(hw_procedures *self, const hw_frame_names *names, uint64_t *number) {
    uint64_t hash = XXH3_64bits(names->name, strlen(names->name));
    for (; hw_map_get(&self->number_of_name, hash, number); hash++)
        if (!strcmp(self->names.at[*number].name, names->name))
            return NULL;
    *number = self->names.count;
    HW_TRY(HW_APPEND(&self->names, *names));
    return hw_map_put(&self->number_of_name, hash, *number);
}

hw_error *hw_number_new_procedure(hw_procedures *self, const hw_frame *frame, uint64_t *number) {
    hw_frame_names names;
    hw_name_frame(self->runtime, frame, &self->arena, &names);
    if (self->arena.failed)
        return HW_NO_MEMORY;
    HW_TRY(hw_number_name(self, &names, number));
    return hw_map_put(&self->numbers[frame->flags & HW_FRAME_NATIVE], frame->procedure, *number);
}

static bool name_matches(const char *name, const char *what) {
    if (!name)
        return false;
    size_t length = strlen(name), wanted = strlen(what);
    bool is_tail = length >= wanted && !strcmp(name + length - wanted, what);
    return (is_tail && (length == wanted || name[length - wanted - 1] == '.')) || hw_fits_glob(what, name);
}

hw_error *hw_frame_matches(hw_procedures *self, hw_procedure_filter *filter, const hw_frame *frame,
                           bool *matches) {
    uint64_t number = 0;
    HW_TRY(hw_number_procedure(self, frame, &number));
    while (filter->matches.count <= number) {
        const hw_frame_names *names = &self->names.at[filter->matches.count];
        HW_TRY(HW_APPEND(&filter->matches, name_matches(names->name, filter->what) ||
                                               name_matches(names->plain, filter->what)));
    }
    *matches = filter->matches.at[number];
    return NULL;
}

typedef struct collector {
    hw_walk walk;
    hw_procedures procedures;
    hw_procedure_filter filter;
    hw_roots *variables;
    bool found;
} collector;

static void release_collector(collector *self) {
    hw_procedures_release(&self->procedures);
    free(self->filter.matches.at);
}

static hw_error *collect(hw_walk *walk, const hw_frame *frame) {
    collector *self = (collector *)walk;
    hw_runtime *runtime = self->procedures.runtime;
    bool matches;
    HW_TRY(hw_frame_matches(&self->procedures, &self->filter, frame, &matches));
    if (!matches || frame->flags & (HW_FRAME_NATIVE | HW_FRAME_UNKNOWN_SLOTS) || !runtime->ops->stacks->slots)
        return NULL;
    self->found = true;
    HW_SCOPED_ARENA hw_arena scratch = {0};
    HW_SCOPED_ARRAY hw_slots slots = {0};
    HW_TRY(runtime->ops->stacks->slots(runtime, frame, &scratch, &slots));
    HW_EACH(slot, &slots) {
        if (!slot->is_raw && !slot->is_unknown)
            HW_TRY(
                HW_APPEND(self->variables, (hw_root){.address = slot->word, .hint = (uint32_t)slot->hint}));
    }
    return NULL;
}

hw_error *hw_procedure_variables(hw_runtime *runtime, const char *what, hw_roots *variables, bool *found) {
    const hw_stack_ops *ops = runtime->ops->stacks;
    HW_SCOPED(release_collector)
    collector self = {
        .walk.visit = collect, .procedures.runtime = runtime, .filter.what = what, .variables = variables};
    HW_SCOPED_ARRAY hw_thread_list threads = {0};
    if (ops)
        HW_TRY(ops->list_threads(runtime, &self.procedures.arena, &threads));
    for (size_t i = 0; ops && i < threads.count; i++)
        HW_TRY(ops->walk(runtime, &threads.at[i], HW_CALLS, &self.walk));
    *found = self.found;
    return NULL;
}
