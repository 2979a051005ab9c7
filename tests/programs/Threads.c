#include <unistd.h>

__attribute__((noinline)) void doze(void) {
    for (;;)
        sleep(1000);
}

__attribute__((noinline)) long churn(long rounds) {
    volatile long sum = 0;
    for (long i = 0; i < rounds; i++)
        sum += i;
    return sum;
}
