/* The static executable loads none of the host's libraries: they would bring a second, different libc. */
#include <nss.h>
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
