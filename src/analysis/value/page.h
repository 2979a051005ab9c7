/* Text in nested groups, each of which goes on one line if it fits. */
#ifndef HW_ANALYSIS_VALUE_PAGE_H
#define HW_ANALYSIS_VALUE_PAGE_H

#include "base/arena.h"
#include "base/array.h"

typedef enum hw_token_kind {
    HW_TOKEN_TEXT,
    HW_TOKEN_OPEN, /* its lines are indented by `number` from where it begins */
    HW_TOKEN_CLOSE,
    HW_TOKEN_BREAK, /* `text`, or a new line, `number` further in, if its group does not fit */
    HW_TOKEN_FILL,  /* `text`, or a new line if what follows does not fit */
} hw_token_kind;

typedef struct hw_token {
    hw_token_kind kind;
    uint32_t number;
    const char *text;
} hw_token;
typedef HW_ARRAY(hw_token) hw_tokens;

/* With 0 columns, it is all one line. */
hw_error *hw_lay_out(const hw_tokens *tokens, unsigned columns, hw_arena *arena, const char **text);

#endif
