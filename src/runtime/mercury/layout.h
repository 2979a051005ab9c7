/* Byte offsets and codes in the Mercury runtime, for grade version 19 and trace version 12 on x86-64. */
#ifndef HW_RUNTIME_MERCURY_LAYOUT_H
#define HW_RUNTIME_MERCURY_LAYOUT_H

enum { MR_GRADE_VERSION = 19, MR_TRACE_VERSION = 12, MR_WORD = 8, MR_TAG_BITS = 3, MR_TAG_MASK = 7 };

/* The engine starts with the abstract machine's registers, and embeds the running context. */
enum {
    MR_ENGINE_SP = 0,
    MR_ENGINE_SUCCIP = 8,
    MR_ENGINE_CURFR = 64,
    MR_ENGINE_MAXFR = 72,
    MR_ENGINE_REGISTERS_END = 8352,
    MR_ENGINE_DET_ZONE = 8400,
    MR_ENGINE_NONDET_ZONE = 8424,
    MR_OLDER_ZONES = 8, /* after either of those two */
};
enum { MR_ZONE_NEXT = 0, MR_ZONE_NAME = 8, MR_ZONE_BOTTOM = 48, MR_ZONE_TOP = 56, MR_ZONE_MIN = 64 };

/* A nondet frame's fixed words, counted downwards from its address. */
enum { MR_PREVFR, MR_REDOIP, MR_REDOFR, MR_SUCCIP, MR_SUCCFR, MR_NONDET_FIXED, MR_DETFR = MR_SUCCIP };
enum { MR_TEMP_WORDS = 3, MR_DET_TEMP_WORDS = 4 };

/* The words of each segment that come before its first frame of the program's. */
enum { MR_FIRST_DET_WORDS = 4, MR_LATER_DET_WORDS = 2, MR_FIRST_NONDET_WORDS = 4, MR_SENTINEL_WORDS = 6 };

enum { MR_SLOT_EVENT = 1, MR_SLOT_CALL, MR_SLOT_DEPTH };

enum {
    MR_LABEL_PROCEDURE = 0,
    MR_LABEL_GOAL_PATH = 12,
    MR_LABEL_VARIABLE_COUNT = 24,
    MR_LABEL_TYPE_PARAMETERS = 32,
    MR_LABEL_TYPES = 40,
    MR_LABEL_VARIABLE_NUMBERS = 48,
    MR_LABEL_SHORT_LOCATIONS = 56,
    MR_LABEL_LONG_LOCATIONS = 64,
    MR_SHORT_COUNT_BITS = 10,
};

enum {
    MR_PROC_ENTRY = 0,
    MR_PROC_SUCCIP = 8,
    MR_PROC_SLOTS = 16,
    MR_PROC_DETISM = 18,
    MR_PROC_ID = 24,
    MR_PROC_TRACE = 64,
    MR_PROC_MODULE = 88,
    MR_NO_SLOT_COUNT = 0xffff,
};

/* In the id of a unify or compare procedure the first word is the type's name. */
enum { MR_ID_NONE = -1, MR_ID_PREDICATE, MR_ID_FUNCTION };
enum { MR_ID_MODULE = 8, MR_ID_DEFINED_IN = 16, MR_ID_NAME = 24, MR_ID_ARITY = 32, MR_ID_MODE = 34 };

enum {
    MR_TRACE_VARIABLE_NAMES = 48,
    MR_TRACE_LAST_NAMED = 58,
    MR_TRACE_FROM_FULL = 64,
    MR_TRACE_LEVEL = 70,
    MR_TRACE_FLAGS = 71,
    MR_TRACE_TAIL_CALLS = 72,
    MR_TRACE_HIGHER_ORDER = 2, /* a flag */
};

enum {
    MR_MODULE_VERSION = 5, /* its first word */
    MR_MODULE_STRINGS_SIZE = 16,
    MR_MODULE_STRINGS = 24,
    MR_MODULE_PROCEDURE_COUNT = 64,
    MR_MODULE_PROCEDURES = 72,
    MR_MODULE_FILE_COUNT = 80,
    MR_MODULE_FILES = 88,
};
enum { MR_FILE_NAME = 0, MR_FILE_LABEL_COUNT = 8, MR_FILE_LINES = 16, MR_FILE_LABELS = 24 };

/* Where a variable is. */
enum {
    MR_LOCATION_BITS = 5,
    MR_IN_REGISTER = 1,
    MR_IN_DET_SLOT = 3,
    MR_IN_NONDET_SLOT = 5,
    MR_IN_CLASS_INFO = 15,
    MR_CLASS_OFFSET_BITS = 6,
};

enum {
    MR_CTOR_ARITY = 0,
    MR_CTOR_VERSION = 8,
    MR_CTOR_TAG_COUNT = 9,
    MR_CTOR_REPRESENTATION = 10,
    MR_CTOR_MODULE = 32,
    MR_CTOR_NAME = 40,
    MR_CTOR_LAYOUT = 56,
    MR_CTOR_FUNCTOR_COUNT = 64,
    MR_CTOR_FLAGS = 68,
    MR_CTOR_SIZE = 80,
    MR_CTOR_INDEXABLE = 8, /* a flag */
    MR_RTTI_OLDEST = 5,    /* the built-in types claim old versions */
    MR_RTTI_SUBTYPES = 18,
};

/* A type that is a small number is a variable. */
enum { MR_LAST_UNIVERSAL = 512, MR_LAST_VARIABLE = 1024 };

enum { MR_PTAG_SHARERS = 0, MR_PTAG_KIND = 4, MR_PTAG_FUNCTORS = 8, MR_PTAG_BITS = 16, MR_PTAG_TAG = 17 };
enum { MR_PTAG_SIZE = 24 };

/* Where the secondary tag is. */
enum {
    MR_SECTAG_NONE,
    MR_SECTAG_DIRECT,
    MR_SECTAG_LOCAL,
    MR_SECTAG_REMOTE,
    MR_SECTAG_VARIABLE,
    MR_SECTAG_LOCAL_BITS,
    MR_SECTAG_REMOTE_BITS,
};

enum {
    MR_FUNCTOR_NAME = 0,
    MR_FUNCTOR_ARITY = 8,
    MR_FUNCTOR_SECTAG = 20,
    MR_FUNCTOR_TYPES = 32,
    MR_FUNCTOR_FIELD_NAMES = 40,
    MR_FUNCTOR_LOCATIONS = 48,
    MR_FUNCTOR_EXISTENTIAL = 56,
};
enum { MR_EXISTENTIAL_TYPE_INFOS = 0, MR_EXISTENTIAL_CLASS_INFOS = 4, MR_EXISTENTIAL_LOCATIONS = 8 };
enum { MR_ENUM_VALUE = 8, MR_FOREIGN_ENUM_VALUE = 16, MR_NOTAG_TYPE = 8 };

enum { MR_CLOSURE_COUNT = 16, MR_CLOSURE_VALUES = 24, MR_MOST_CAPTURED = 1024 };
enum { MR_CAPTURE_ID = 0, MR_CAPTURE_TYPE_PARAMETERS = 8, MR_CAPTURE_COUNT = 16, MR_CAPTURE_TYPES = 24 };

#endif
