/* Runs for some milliseconds without entering the kernel. */
long crunch(long seed) {
    volatile unsigned long state = (unsigned long)seed;
    for (int i = 0; i < 3000000; i++)
        state = state * 31 + 7;
    return (long)state;
}
