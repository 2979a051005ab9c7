/* Before 2019 objects do not name their types, so a constructor shows as its tag and a number as its bits. */
#include "runtime/ddc/names.h"

#include <inttypes.h>

/* A literal's characters lie in a module's data. Before 2019, that alone tells it from a vector. */
static bool find_literal(const ddc_runtime *ddc, const ddc_object *object, hw_view *view) {
    uint64_t needed = DDC_RAW_ELEMENTS + DDC_WORD;
    if (object->kind != DDC_RAW ||
        (ddc->layout == DDC_2019 ? object->info != DDC_TEXT_LITERAL || object->size < needed
                                 : object->size != needed))
        return false;
    uint64_t characters = hw_load64(object->bytes + DDC_RAW_ELEMENTS),
             length = hw_load32(object->bytes + DDC_RAW_COUNT);
    const char *text = hw_module_at(ddc->base.image, characters)
                           ? hw_image_string(ddc->base.image, characters, length + 1)
                           : NULL;
    if (!text)
        return false;
    view->form = HW_FORM_STRING;
    view->encoding = HW_UTF8;
    view->bytes = (const uint8_t *)text;
    view->byte_count = strlen(text);
    return true;
}

/* The width of a vector's elements is not recorded, so they stay bytes. */
static void view_raw(const ddc_runtime *ddc, const ddc_object *object, hw_view *view) {
    if (find_literal(ddc, object, view))
        return;
    bool has_count = ddc->layout != DDC_043 && !object->info && object->size >= DDC_RAW_ELEMENTS &&
                     hw_load32(object->bytes + DDC_RAW_COUNT) <= object->size - DDC_RAW_ELEMENTS;
    uint64_t start = has_count ? DDC_RAW_ELEMENTS : object->payload_at;
    view->form = HW_FORM_STRING;
    view->name =
        has_count ? hw_arena_format(view->arena, "Vector %" PRIu32, hw_load32(object->bytes + DDC_RAW_COUNT))
                  : "Raw";
    view->bytes = object->bytes + start;
    view->byte_count = object->size - start;
}

/* Only the number's own width was written, so the rest of its word may be stale. */
static const char *number_text(const ddc_object *object, hw_arena *arena) {
    uint64_t bits = 0;
    if (object->payload_size > sizeof bits)
        return NULL;
    memcpy(&bits, object->bytes + object->payload_at, object->payload_size);
    float single;
    double number;
    memcpy(&single, &bits, sizeof single);
    memcpy(&number, &bits, sizeof number);
    switch (object->info) {
    case DDC_BOOL:
        return bits & 1 ? "True" : "False";
    case DDC_NAT:
    case DDC_SIZE:
        return hw_arena_format(arena, "%" PRIu64, bits);
    case DDC_INT:
        return hw_arena_format(arena, "%" PRId64 "i", (int64_t)bits);
    case DDC_WORD8:
    case DDC_WORD16:
    case DDC_WORD32:
    case DDC_WORD64: {
        unsigned width = 8U << (object->info - DDC_WORD8);
        return hw_arena_format(arena, "%" PRIu64 "w%u", bits & UINT64_MAX >> (64 - width), width);
    }
    case DDC_FLOAT32:
        return hw_float_text(arena, single, true);
    case DDC_FLOAT64:
        return hw_float_text(arena, number, false);
    case DDC_ADDR:
    case DDC_PTR:
        return hw_arena_format(arena, "0x%" PRIx64, bits);
    default:
        return hw_arena_format(arena, "%" PRIu64 "#", bits);
    }
}

static void view_small(const ddc_object *object, hw_view *view) {
    view->name = number_text(object, view->arena);
    view->form = view->name ? HW_FORM_ATOM : HW_FORM_STRING;
    if (view->name)
        return;
    view->name = "Small";
    view->bytes = object->bytes + object->payload_at;
    view->byte_count = object->payload_size;
}

/* A text's vector counts its final NUL. */
static bool view_text(const ddc_runtime *ddc, const ddc_object *box, ddc_type type, hw_view *view) {
    ddc_object inner;
    if (box->pointer_count != 1 || !hw_ddc_object_at(ddc, ddc_pointer(box, 0), &inner))
        return false;
    if (hw_ddc_is_named(ddc, type, "Data.Text.Base", "TextLit"))
        return find_literal(ddc, &inner, view);
    if (!hw_ddc_is_named(ddc, type, "Data.Text.Base", "TextVec") || inner.kind != DDC_RAW ||
        inner.size < DDC_RAW_ELEMENTS)
        return false;
    view->form = HW_FORM_STRING;
    view->encoding = HW_UTF8;
    view->bytes = inner.bytes + DDC_RAW_ELEMENTS;
    view->byte_count = strnlen((const char *)view->bytes,
                               hw_min(hw_load32(inner.bytes + DDC_RAW_COUNT), inner.size - DDC_RAW_ELEMENTS));
    return true;
}

static void name_boxed(const ddc_runtime *ddc, const ddc_object *object, ddc_type type, hw_view *view) {
    ddc_info info;
    view->form = HW_FORM_APPLY;
    if (ddc_is_array(type) || ddc_is_reference(type)) {
        view->form = ddc_is_array(type) ? HW_FORM_SEQUENCE : HW_FORM_APPLY;
        view->name = ddc_is_array(type) ? "Array" : "Ref";
    } else if (!hw_ddc_info(ddc, type, &info)) {
        view->form = type.count == DDC_VARIES ? HW_FORM_SEQUENCE : HW_FORM_APPLY;
        view->name = hw_arena_format(view->arena, "Tag%" PRIu32, object->tag);
    } else if (type.id == DDC_UNIT || !strcmp(info.module, "Data.Tuple")) {
        view->form = HW_FORM_TUPLE;
    } else if (!strcmp(info.module, "Data.List")) {
        view->form = object->pointer_count ? HW_FORM_CONS : HW_FORM_NIL;
    } else if (hw_ddc_is_named(ddc, type, "Data.Text.Base", "TextApp")) {
        view->form = HW_FORM_INFIX;
        view->name = "%";
    } else {
        view->name = hw_arena_escaped(view->arena, info.name, strlen(info.name));
    }
}

static void view_value(hw_runtime *runtime, hw_value value, hw_view *view) {
    const ddc_runtime *ddc = ddc_of(runtime);
    ddc_object object;
    if (!value.word) {
        view->form = HW_FORM_ATOM;
        view->name = "null";
    }
    if (!hw_ddc_object_at(ddc, value.word, &object))
        return;
    ddc_type type = hw_ddc_type_of(ddc, &object);
    view->address = object.address;
    if (object.kind == DDC_SMALL) {
        view_small(&object, view);
    } else if (object.kind == DDC_RAW) {
        view_raw(ddc, &object, view);
    } else if (object.kind == DDC_THUNK) {
        view->form = HW_FORM_OPAQUE;
        view->name = hw_arena_format(view->arena, "thunk %s", hw_ddc_function_name(ddc, type, view->arena));
    } else if (object.kind == DDC_MIXED) {
        bool is_record = ddc->layout == DDC_2019 && object.payload_size == object.pointer_count * DDC_WORD;
        view->form = is_record ? HW_FORM_RECORD : HW_FORM_APPLY;
        view->name = is_record ? NULL : hw_arena_format(view->arena, "Mixed%" PRIu32, object.tag);
    } else if (view_text(ddc, &object, type, view)) {
        return;
    } else {
        name_boxed(ddc, &object, type, view);
    }

    uint64_t count =
        view->form == HW_FORM_SEQUENCE ? hw_min(object.pointer_count, view->width) : object.pointer_count;
    view->omitted = object.pointer_count - count;
    for (uint64_t i = 0; i < count; i++) {
        hw_part part = {.value = {ddc_pointer(&object, i), 0}};
        /* A field's name is kept only as its hash. */
        if (view->form == HW_FORM_RECORD)
            part.label =
                hw_arena_format(view->arena, "_%08" PRIx32,
                                (uint32_t)(hw_load64(object.bytes + object.payload_at + i * DDC_WORD) >> 32));
        hw_view_add(view, part);
    }
    if (object.kind == DDC_MIXED && view->form == HW_FORM_APPLY && object.payload_size)
        hw_view_add(view, (hw_part){.text = hw_arena_format(view->arena, "<%" PRIu64 " bytes>",
                                                            object.payload_size)});
}

static void add_number(hw_anatomy *anatomy, const char *name, uint64_t number) {
    hw_anatomy_add(anatomy, HW_DATUM_NUMBER, name, number, NULL);
}

static void dissect_header(const ddc_runtime *ddc, const ddc_object *object, hw_anatomy *anatomy) {
    bool is_late = ddc->layout == DDC_2019;
    hw_anatomy_add(anatomy, HW_DATUM_WORD, "header",
                   is_late ? hw_load64(object->bytes) : hw_load32(object->bytes), NULL);
    hw_anatomy_add(anatomy, HW_DATUM_WORD, "format", *object->bytes, NULL);
    add_number(anatomy, "anchored", !!(*object->bytes & DDC_ANCHORED));
    if (is_late) {
        add_number(anatomy, "in_region", !!(*object->bytes & DDC_IN_REGION));
        add_number(anatomy, "info", object->info);
    }
    if (!is_late || object->kind == DDC_BOXED)
        add_number(anatomy, "tag", object->tag);
}

static void dissect_payload(const ddc_runtime *ddc, const ddc_object *object, hw_anatomy *anatomy) {
    const uint8_t *payload = object->bytes + object->payload_at;
    hw_view literal = {0};
    if (object->kind == DDC_MIXED && ddc->layout == DDC_2019)
        hw_anatomy_add_words(anatomy, HW_DATUM_WORD, "words", payload, object->payload_size / DDC_WORD);
    else
        hw_anatomy_add_bytes(anatomy, "payload", payload, object->payload_size);
    if (object->kind == DDC_SMALL && object->payload_size <= DDC_WORD)
        hw_anatomy_add(anatomy, HW_DATUM_TEXT, "value", 0, number_text(object, anatomy->arena));
    if (find_literal(ddc, object, &literal))
        hw_anatomy_add(anatomy, HW_DATUM_TEXT, "text", 0,
                       hw_arena_escaped(anatomy->arena, (const char *)literal.bytes, literal.byte_count));
}

static bool dissect(hw_runtime *runtime, hw_value value, hw_anatomy *anatomy) {
    const ddc_runtime *ddc = ddc_of(runtime);
    ddc_object object;
    if (!hw_ddc_object_at(ddc, value.word, &object))
        return false;
    ddc_type type = hw_ddc_type_of(ddc, &object);
    hw_type_names names;
    hw_ddc_name_type(runtime, &(hw_type){.key = ddc_pack_type(type)}, anatomy->arena, &names);
    anatomy->address = object.address;
    anatomy->size = object.size;
    anatomy->kind = names.kind;
    anatomy->name = names.name;
    if (!anatomy->width)
        return true;

    dissect_header(ddc, &object, anatomy);
    if (object.kind == DDC_THUNK) {
        add_number(anatomy, "params", object.params);
        add_number(anatomy, "boxes", object.boxes);
        add_number(anatomy, "runs", object.runs);
        hw_anatomy_add(anatomy, HW_DATUM_WORD, "fun", hw_load64(object.bytes + DDC_THUNK_CODE),
                       hw_ddc_function_name(ddc, type, anatomy->arena));
    }
    if (object.kind == DDC_SMALL)
        add_number(anatomy, "size", type.count);
    if (object.pointers_at) {
        add_number(anatomy, "arity", object.pointer_count);
        hw_anatomy_add_words(anatomy, HW_DATUM_POINTER, "args", object.bytes + object.pointers_at,
                             object.pointer_count);
    }
    if (object.payload_at)
        dissect_payload(ddc, &object, anatomy);
    return true;
}

const hw_value_ops hw_ddc_values = {
    .syntax = HW_SYNTAX_HASKELL, .shows_garbage = true, .view = view_value, .dissect = dissect};
