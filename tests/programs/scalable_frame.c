/* Spins under a frame whose size depends on the length of SVE's vectors. */
#include <arm_sve.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noipa)) static void spin(const svint32_t *vector) {
    sink = (unsigned long)vector;
    while (clock() < CLOCKS_PER_SEC / 2)
        for (int i = 0; i < 200000; i++)
            sink++;
}

__attribute__((noipa)) static void in_scalable_frame(void) {
    svint32_t vector = svdup_s32(1);
    spin(&vector);
}

int main(void) {
    in_scalable_frame();
    return 0;
}
