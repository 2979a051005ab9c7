/* Reading a process, here our own, around pages that fail. */
#include "image/process.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { PAGES = 4 };

static uint8_t *filled_pages(int byte) {
    uint8_t *pages = mmap(NULL, PAGES * HW_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    return memset(pages, byte, PAGES * HW_PAGE);
}

static hw_error *gather(void *to, void *from) {
    hw_process self = {.pid = getpid(), .memory_fd = -1, .page_map_fd = -1};
    return hw_process_gather(&self, &(struct iovec){to, PAGES * HW_PAGE},
                             &(struct iovec){from, PAGES * HW_PAGE}, 1);
}

static void goes_on_after_a_guard_page(void **state) {
    (void)state;
    uint8_t *from = filled_pages(1), *to = filled_pages(0);
    mprotect(from + HW_PAGE, HW_PAGE, PROT_NONE);
    assert_null(gather(to, from));
    for (uint64_t at = 0; at < PAGES * HW_PAGE; at++)
        assert_int_equal(to[at], at / HW_PAGE != 1);
}

/* As a spool's would be on a full disk. */
static void says_if_our_own_page_cannot_be_written(void **state) {
    (void)state;
    uint8_t *from = filled_pages(1), *to = filled_pages(0);
    mprotect(to + HW_PAGE, HW_PAGE, PROT_READ);
    hw_error *error = gather(to, from);
    assert_true(error && error->kind == HW_ERROR_RESOURCES);
    hw_error_free(error);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(goes_on_after_a_guard_page),
                                       cmocka_unit_test(says_if_our_own_page_cannot_be_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
