/* A library whose inner function is called CALLS times and is named by STEP. Two builds of it have one layout. */
#ifndef STEP
#define STEP step
#define CALLS 1
#endif

void plugin_run(void);

static volatile int sink;

static __attribute__((noinline)) void STEP(void) {
    sink++;
}

void plugin_run(void) {
    for (volatile int i = 0; i < CALLS; i++)
        STEP();
}
