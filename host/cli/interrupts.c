#include "host/cli/interrupts.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/temporary.h"

/* timeout(1) and sudo(8) can deliver one signal twice: to the process, and to its group. */
#define ECHO_NS (100 * NS_PER_MS)

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

static struct {
    struct sigaction before[ARRAY_LENGTH(stop_signals)];
    int pipe_fds[2];
    volatile uint64_t first_ns;
    void (*tidy)(void);
} state = {.pipe_fds = {-1, -1}};

static void on_signal(int signal_number) {
    uint64_t now_ns = clock_now_ns();
    if (state.first_ns == 0) {
        state.first_ns = now_ns;
        uint8_t byte = (uint8_t)signal_number;
        if (write(state.pipe_fds[1], &byte, 1) == 1)
            return;
    } else if (now_ns - state.first_ns < ECHO_NS) {
        return;
    }
    if (state.tidy)
        state.tidy();
    temporary_remove_all();
    _exit(128 + signal_number);
}

static void die_tidily(int signal_number) {
    temporary_remove_all();
    (void)signal(signal_number, SIG_DFL);
    (void)raise(signal_number);
}

void interrupts_init(void) {
    struct sigaction action = {.sa_handler = die_tidily};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_LENGTH(stop_signals); i++) {
        struct sigaction inherited;
        if (sigaction(stop_signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
    }
}

int interrupts_catch(void) {
    if (pipe2(state.pipe_fds, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_LENGTH(stop_signals); i++) {
        sigaction(stop_signals[i], NULL, &state.before[i]);
        bool under_nohup = stop_signals[i] == SIGHUP && state.before[i].sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(stop_signals[i], &action, NULL);
    }
    return state.pipe_fds[0];
}

void interrupts_before_exit(void (*tidy)(void)) {
    state.tidy = tidy;
}

void interrupts_release(void) {
    if (state.pipe_fds[0] < 0)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(stop_signals); i++)
        sigaction(stop_signals[i], &state.before[i], NULL);
    fd_close(&state.pipe_fds[0]);
    fd_close(&state.pipe_fds[1]);
}
