/* A snapshot is an ELF core with notes of ours and the modules' files inside. docs/snapshots.md defines the
 * format: whatever a released heapwright wrote, every later one reads. */
#ifndef HW_IMAGE_SNAPSHOT_H
#define HW_IMAGE_SNAPSHOT_H

#include "image/dump.h"
#include "image/sink.h"

#define HW_SNAPSHOT_OWNER "HEAPWRIGHT"
enum { HW_SNAPSHOT_VERSION = 1 };

/* Far from the standard types, since debuggers go by type alone. */
typedef enum hw_snapshot_note {
    HW_NOTE_SNAPSHOT = 0x48570001,
    HW_NOTE_COMMAND_LINE,
    HW_NOTE_MAPPINGS,
    HW_NOTE_MODULES,
    HW_NOTE_THREADS,
    HW_NOTE_CAPTURED,
    HW_NOTE_RESIDENT,
    HW_NOTE_SYMBOLS,
    HW_NOTE_CHECKSUM,
    HW_NOTE_RECORD,
} hw_snapshot_note;

enum { HW_SNAPSHOT_REDACTED = 1, HW_SNAPSHOT_RESIDENCY = 2 };
enum { HW_MAPPING_SHARED = 8 }; /* beside PF_X, PF_W and PF_R */
enum { HW_MODULE_EXECUTABLE = 1 };
enum { HW_THREAD_LEFT_ASLEEP = 1 };

/* The checksum's note ends the file. */
typedef struct hw_trailer {
    Elf64_Nhdr header;
    char owner[12];
    uint64_t checksum; /* of all that comes before it */
} hw_trailer;

typedef struct hw_snapshot_contents {
    const hw_ranges *ranges; /* what to keep beside the modules' own mappings; merged, and in whole pages */
    const hw_ranges *heap;   /* where a gap between those may be filled with zeros */
} hw_snapshot_contents;

hw_error *hw_snapshot_write(hw_image *image, const hw_snapshot_contents *contents, hw_work *work,
                            hw_sink *sink);

bool hw_is_snapshot(const hw_input *input, const hw_dump *dump);

/* Checks the file, and adds what our notes say to an image that has its segments and threads. */
hw_error *hw_snapshot_read(const hw_input *input, const hw_dump *dump, hw_work *work, hw_image *image);

/* snapshot_notes.c, for the writer. */
typedef struct hw_saved_module {
    hw_blob file, debug_file;
    uint64_t offset, debug_offset;
} hw_saved_module;

/* Their size does not depend on the offsets. */
void hw_write_notes(FILE *out, hw_image *image, const hw_saved_module *modules, const hw_ranges *captured);

#endif
