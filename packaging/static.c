/* The static executable loads none of the host's libraries: they would bring a second, different libc. */
#include <elfutils/version.h>
#include <nss.h>
#include <search.h>
#include <stddef.h>
#include <xxhash.h>

void *__wrap_dlopen(const char *name, int flags);

void *__wrap_dlopen(const char *name, int flags) {
    (void)name;
    (void)flags;
    return NULL;
}

/* These two are built into glibc. */
__attribute__((constructor)) static void use_built_in_resolvers(void) {
    __nss_configure_lookup("hosts", "files dns");
}

/* Only the shared libxxhash chooses its code by CPU. The sums are the same. */
XXH64_hash_t XXH3_64bits_dispatch(const void *bytes, size_t size);
XXH_errorcode XXH3_64bits_update_dispatch(XXH3_state_t *state, const void *bytes, size_t size);

XXH64_hash_t XXH3_64bits_dispatch(const void *bytes, size_t size) { return XXH3_64bits(bytes, size); }

XXH_errorcode XXH3_64bits_update_dispatch(XXH3_state_t *state, const void *bytes, size_t size) {
    return XXH3_64bits_update(state, bytes, size);
}

#if _ELFUTILS_VERSION == 192
/* That release's archives, which Debian 13 has, call these but leave them out. Its trees start with the root
 * that tsearch takes. The lock after that is needed only if threads share a handle, which ours do not. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define MISSING __attribute__((weak))

MISSING void eu_search_tree_init(void **root) { *root = NULL; }

MISSING void eu_search_tree_fini(void **root, void (*release)(void *)) {
    tdestroy(*root, release);
    *root = NULL;
}

MISSING void *eu_tsearch(const void *key, void **root, comparison_fn_t order) {
    return tsearch(key, root, order);
}
MISSING void *eu_tfind(const void *key, void **root, comparison_fn_t order) {
    return tfind(key, root, order);
}
MISSING void *eu_tdelete(const void *key, void **root, comparison_fn_t order) {
    return tdelete(key, root, order);
}
#endif
