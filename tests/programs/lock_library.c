/* A shared library with a lock in its .bss. None of its code is on the stack of a wait for that lock. */
#include <pthread.h>

static pthread_mutex_t library_lock;

pthread_mutex_t *library_lock_address(void);

pthread_mutex_t *library_lock_address(void) {
    return &library_lock;
}
