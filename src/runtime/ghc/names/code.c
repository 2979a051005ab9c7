/* Names code from the best source that the program has. */
#include "runtime/ghc/names/namer.h"

#include "image/debug.h"
#include "image/symbols.h"
#include "runtime/ghc/names/profiling.h"
#include "runtime/ghc/record.h"

#include <inttypes.h>
#include <xxhash.h>

enum { MAX_PROCEDURE = 64 << 10, CONSTRUCTOR_CODE = 16, LARGEST_TABLE = 48, NEAR = 8 << 10 };
/* Within this many bytes of code, modules of one name are of one package. */
enum { VICINITY = 64 << 10 };

typedef struct naming {
    ghc_namer *namer;
    ghc_code_file *file;
    uint64_t address;
    ghc_info info; /* the table at or before it; all zeros if there is none */
    ghc_info procedure;
    const char *neighbour;
    bool is_in_dwarf;
    hw_arena *arena;
    ghc_code_name *name;
} naming;

ghc_namer *hw_ghc_namer(ghc_runtime *ghc) {
    if (!ghc->namer && (ghc->namer = HW_NEW(&ghc->base.arena, ghc_namer, 1)))
        *ghc->namer = (ghc_namer){
            .ghc = ghc, .files = HW_NEW(&ghc->base.arena, ghc_code_file, ghc->base.image->modules.count)};
    return ghc->namer && ghc->namer->files ? ghc->namer : NULL;
}

void hw_ghc_release_names(ghc_runtime *ghc) {
    ghc_namer *namer = ghc->namer;
    if (!namer)
        return;
    for (size_t i = 0; namer->files && i < ghc->base.image->modules.count; i++) {
        free(namer->files[i].provenance.at);
        free(namer->files[i].landmarks.at);
    }
    hw_map_clear(&namer->unpacked);
    hw_map_clear(&namer->next_constructors);
    hw_map_clear(&namer->boundaries);
    hw_map_clear(&namer->packages);
    hw_arena_release(&namer->arena);
}

static ghc_code_file *file_at(ghc_namer *namer, uint64_t address) {
    const hw_image *image = namer->ghc->base.image;
    const hw_module *module = hw_module_at(image, address);
    ghc_code_file *file = module ? &namer->files[module - image->modules.at] : NULL;
    if (!file || file->module)
        return file;
    file->module = module;
    HW_EACH(segment, &image->segments) {
        uint64_t start = hw_round_up(hw_max(segment->start, module->data.start), GHC_WORD);
        uint64_t end = hw_round_down(hw_min(segment->end, module->zeroed.start + HW_PAGE), GHC_WORD);
        if (start < hw_min(end, module->zeroed.start) && end - start > file->data.end - file->data.start)
            file->data = (hw_segment){start, end, segment->bytes + (start - segment->start)};
    }
    return file;
}

static void add_note(const naming *self, const char *note) {
    self->arena->failed |= HW_APPEND(&self->namer->ghc->base.notes, note) != NULL;
}

/* A return frame's table lies within its procedure, whose own is that of a function or a thunk. */
static void find_tables(naming *self) {
    const ghc_runtime *ghc = self->namer->ghc;
    const hw_segment *code = hw_ghc_code_segment(ghc, self->address);
    ghc_info found;
    for (uint64_t at = hw_round_down(self->address, GHC_WORD);
         code && at > code->start && self->address - at < MAX_PROCEDURE; at -= GHC_WORD) {
        if (!hw_ghc_looks_like_table(ghc, &code, at, &found))
            continue;
        if (!self->info.address && (!ghc_is_constructor(found.type) || self->address - at < CONSTRUCTOR_CODE))
            self->info = self->procedure = found;
        if (ghc_is_function(found.type) || ghc_is_thunk(found.type))
            self->procedure = found;
        if (found.type != GHC_RET_SMALL && found.type != GHC_RET_BIG)
            return;
    }
}

static void take_symbol(const naming *self, const ghc_symbol *symbol) {
    ghc_code_name *name = self->name;
    ghc_fill(&name->module, symbol->module);
    if (!strcmp(name->module, symbol->module))
        ghc_fill(&name->package, symbol->package);
}

static void take_line(const naming *self, const hw_source *source) {
    ghc_code_name *name = self->name;
    if (!(name->file = ghc_text(self->arena, source->file)))
        return;
    name->line = source->line;
    name->source = source->column
                       ? hw_arena_format(self->arena, "%s:%u:%u", name->file, source->line, source->column)
                       : hw_arena_format(self->arena, "%s:%u", name->file, source->line);
}

static void name_by_dwarf(naming *self) {
    ghc_code_name *name = self->name;
    hw_source source;
    ghc_symbol symbol;
    if (!hw_source_at(self->namer->ghc->base.image, self->address, &source))
        return;
    self->is_in_dwarf = true;
    take_line(self, &source);
    if (source.unit_symbol && hw_ghc_demangle(source.unit_symbol, self->arena, &symbol))
        take_symbol(self, &symbol);
    /* A procedure with no line is named after its first block, which says nothing. */
    ghc_fill(&name->binding, name->file ? ghc_text(self->arena, source.procedure) : NULL);
}

/* A description reads "<Module.name>". */
static void name_by_profiling(const naming *self) {
    const ghc_runtime *ghc = self->namer->ghc;
    ghc_code_name *name = self->name;
    const char *description = hw_ghc_profiled_text(ghc, &self->procedure, GHC_PROFILED_DESCRIPTION);
    size_t length = description ? strlen(description) : 0;
    if (length < 3 || *description != '<' || description[length - 1] != '>')
        return;
    const char *binding = hw_arena_escaped(self->arena, description + 1, length - 2);
    const char *type = ghc_text(self->arena, hw_ghc_profiled_text(ghc, &self->info, GHC_PROFILED_TYPE));
    ghc_fill(&name->binding, binding);
    ghc_fill(&name->type, type && strcmp(type, "*") != 0 ? type : NULL);
    if (hw_ghc_module_length(binding))
        ghc_fill(&name->module,
                 hw_arena_format(self->arena, "%.*s", (int)hw_ghc_module_length(binding), binding));
}

static void take_own_symbol(const naming *self, const ghc_symbol *symbol) {
    take_symbol(self, symbol);
    ghc_fill(&self->name->binding, hw_arena_format(self->arena, "%s.%s", symbol->module, symbol->binding));
}

/* The code of a local closure comes before that of the binding around it. */
static void name_by_neighbours(naming *self) {
    ghc_code_name *name = self->name;
    hw_symbol around[2];
    ghc_symbol before, after;
    if (!hw_symbols_around(self->namer->ghc->base.image, self->address, around))
        return;
    bool has_before = hw_ghc_demangle(around[0].name, self->arena, &before);
    /* A local symbol has no size, and may stand at either end of its table. */
    if (has_before && !around[0].size &&
        self->procedure.address - around[0].address <= (before.is_local ? LARGEST_TABLE : 0)) {
        take_own_symbol(self, &before);
        if (!before.is_local)
            return;
    }
    if (!hw_ghc_demangle(around[1].name, self->arena, &after) ||
        !hw_ghc_code_segment(self->namer->ghc, around[1].address))
        return;
    name->guessed = !name->module && !(has_before && !strcmp(before.module, after.module));
    take_symbol(self, &after);
    if (!after.is_local && !after.is_constructor && around[1].address - self->address < NEAR &&
        !strcmp(name->module, after.module))
        self->neighbour = after.binding;
}

static void name_by_position(const naming *self) {
    ghc_code_name *name = self->name;
    ghc_symbol guess;
    if (!hw_ghc_guess_module(self->namer, self->file,
                             self->procedure.address ? self->procedure.address : self->address, self->arena,
                             &guess.package, &guess.module))
        return;
    name->guessed |= !name->module;
    take_symbol(self, &guess);
}

static void advise(const naming *self) {
    const ghc_release *release = self->namer->ghc->release;
    const hw_module *module = self->file->module;
    /* DWARF may have come with the libraries alone, or with the program's own code alone. */
    bool is_own = self->name->package && !strcmp(self->name->package, "main") && !self->is_in_dwarf;
    bool has_dwarf = hw_elf_has_dwarf(module->elf) || hw_elf_has_dwarf(module->debug_elf);
    if (!module->is_executable || self->file->provenance.count || (has_dwarf && !is_own))
        return;
    self->namer->has_advised = true;
    add_note(self,
             release->provenance
                 ? "Build with -finfo-table-map to get source lines. A module that ends in ? is a guess."
                 : "Build with -g to get source lines. A module that ends in ? is a guess.");
}

static void name_haskell(naming *self, const ghc_symbol *symbol) {
    ghc_code_name *name = self->name;
    hw_ghc_name_by_provenance(self->namer, self->file, self->info.address, self->arena, name);
    if (!name->file && self->procedure.address != self->info.address) {
        hw_ghc_name_by_provenance(self->namer, self->file, self->procedure.address, self->arena, name);
        name->type = NULL;
    }
    if (!name->file)
        name_by_dwarf(self);
    name_by_profiling(self);
    if (symbol)
        take_own_symbol(self, symbol);
    uint64_t place = name->module ? XXH3_64bits(name->module, strlen(name->module)) + self->address / VICINITY
                                  : 0,
             package;
    bool is_remembered = place && hw_map_get(&self->namer->packages, place, &package);
    ghc_fill(&name->package, is_remembered ? (const char *)package : NULL);
    if (!symbol && (!name->binding || !name->package))
        name_by_neighbours(self);
    if (!name->package && !is_remembered)
        name_by_position(self);
    if (place && !is_remembered && name->package)
        hw_error_free(hw_map_put(&self->namer->packages, place,
                                 (uintptr_t)hw_arena_string(&self->namer->arena, name->package)));
    if (!name->file && !self->namer->has_advised)
        advise(self);
    if (name->binding && name->module && !name->guessed && !hw_ghc_module_length(name->binding))
        name->binding = hw_arena_format(self->arena, "%s.%s", name->module, name->binding);
    name->name = name->binding  ? name->binding
                 : name->module ? hw_arena_format(self->arena, "%s%s %s", name->module,
                                                  name->guessed ? "?" : "", name->label)
                                : name->label;
    if (self->neighbour && !name->file)
        name->name = hw_arena_format(self->arena, "%s (near %s)", name->name, self->neighbour);
}

/* C, or the runtime's own. */
static void name_foreign(const naming *self, const hw_symbol *symbol) {
    ghc_code_name *name = self->name;
    hw_source source;
    if (hw_source_at(self->namer->ghc->base.image, self->address, &source))
        take_line(self, &source);
    const char *slash = strrchr(self->file->module->path, '/');
    name->name = symbol ? ghc_text(self->arena, symbol->name) : NULL;
    if (!name->name)
        name->name = hw_arena_format(self->arena, "%s %s",
                                     name->in_runtime    ? "runtime"
                                     : slash && slash[1] ? ghc_text(self->arena, slash + 1)
                                                         : "code",
                                     name->label);
}

void hw_ghc_name_code(ghc_runtime *ghc, uint64_t address, hw_arena *arena, ghc_code_name *name) {
    if (ghc->record) {
        hw_ghc_recorded_name(ghc, address, arena, name);
        return;
    }
    *name = (ghc_code_name){0};
    naming self = {.namer = hw_ghc_namer(ghc), .address = address, .arena = arena, .name = name};
    hw_symbol symbol;
    ghc_symbol parts;
    if (self.namer) {
        self.file = file_at(self.namer, address);
        find_tables(&self);
    }
    if (self.info.address == address && self.namer &&
        hw_ghc_name_builtin(self.namer, &self.info, arena, name))
        return;
    bool has_symbol = hw_symbol_at(ghc->base.image, address, &symbol);
    if (!self.file) {
        name->name = has_symbol ? ghc_text(arena, symbol.name) : NULL;
        ghc_fill(&name->name, hw_arena_format(arena, "0x%" PRIx64, address));
        return;
    }
    bool is_demangled = has_symbol && hw_ghc_demangle(symbol.name, arena, &parts);
    name->in_runtime = !is_demangled && hw_ghc_is_runtime_code(self.namer, address);
    bool is_haskell =
        is_demangled || (self.info.address && !name->in_runtime && !(has_symbol && symbol.size));
    uint64_t entry = is_haskell ? self.procedure.address : 0;
    name->label = hw_arena_format(arena, "@%" PRIx64, (entry ? entry : address) - self.file->module->bias);
    if (is_haskell)
        name_haskell(&self, is_demangled ? &parts : NULL);
    else
        name_foreign(&self, has_symbol ? &symbol : NULL);

    const char *complaint = hw_debug_complaint(ghc->base.image, self.file->module);
    if (complaint && !self.file->has_complained)
        add_note(&self, complaint);
    self.file->has_complained = complaint;
}

void hw_ghc_find_provenance(ghc_runtime *ghc, uint64_t info, hw_arena *arena, ghc_code_name *name) {
    if (ghc->record) {
        hw_ghc_recorded_name(ghc, info, arena, name);
        return;
    }
    *name = (ghc_code_name){0};
    ghc_namer *namer = hw_ghc_namer(ghc);
    ghc_code_file *file = namer ? file_at(namer, info) : NULL;
    if (file)
        hw_ghc_name_by_provenance(namer, file, info, arena, name);
}
