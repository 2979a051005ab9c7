/* name_tables PID: prints the package and the module of each hexadecimal address on standard input. */
#include "analysis/target.h"
#include "runtime/ghc/names.h"

int main(int count, char **arguments) {
    hw_target *target;
    hw_error *error = hw_open(count == 2 ? arguments[1] : "", NULL, &target);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        HW_SCOPED_ARENA hw_arena arena = {0};
        ghc_code_name name;
        hw_ghc_name_code(ghc_of(target->runtime), strtoull(line, NULL, 16), &arena, &name);
        printf("%s %s\n", name.package ? name.package : "-", name.module ? name.module : "-");
    }
    hw_close(target);
    return 0;
}
