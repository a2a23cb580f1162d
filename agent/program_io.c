#include "agent/program_io.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "common/memory.h"

/* Two pipes at the largest size that an unprivileged program can give them. */
enum {
    MAX_DRAIN_BYTES = 2 << 20
};

void program_io_init(struct program_io *io) {
    memset(io, 0, sizeof *io);
    for (int fd = 0; fd < PROGRAM_IO_FDS; fd++)
        io->fds[fd] = -1;
}

void program_io_deinit(struct program_io *io) {
    for (int fd = 0; fd < PROGRAM_IO_FDS; fd++)
        fd_close(&io->fds[fd]);
    buffer_deinit(&io->input);
}

/* A program that sees a terminal flushes each line, as it would if the user ran it directly. The terminal is raw, so
 * the bytes are unchanged. */
static bool open_terminal(const Hp__Terminal *terminal, int *agent_fd, int *program_fd) {
    AUTO_CLOSE int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    char name[64];
    if (master < 0 || unlockpt(master) < 0 || ptsname_r(master, name, sizeof name) != 0)
        return false;
    AUTO_CLOSE int slave = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios settings;
    if (slave < 0 || tcgetattr(slave, &settings) < 0)
        return false;
    cfmakeraw(&settings);
    struct winsize size = {(unsigned short)terminal->rows, (unsigned short)terminal->columns, 0, 0};
    if (tcsetattr(slave, TCSANOW, &settings) < 0 || ioctl(slave, TIOCSWINSZ, &size) < 0)
        return false;
    *agent_fd = fd_steal(&master);
    *program_fd = fd_steal(&slave);
    return true;
}

struct error *program_io_open(struct program_io *io, const Hp__Launch *launch, int program_fds[PROGRAM_IO_FDS]) {
    for (int fd = 0; fd < PROGRAM_IO_FDS; fd++) {
        if ((size_t)fd < launch->n_lent_fds && launch->lent_fds[fd]) {
            program_fds[fd] = (int)launch->lent_fds[fd];
            if (fcntl(program_fds[fd], F_SETFD, FD_CLOEXEC) < 0)
                return error_from_errno(errno, "the agent did not inherit the program's descriptor %d", fd);
            continue;
        }
        if (fd == STDERR_FILENO && launch->output_merged) {
            program_fds[fd] = fcntl(program_fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
            break;
        }
        if (fd != STDOUT_FILENO || !launch->terminal ||
            !open_terminal(launch->terminal, &io->fds[fd], &program_fds[fd])) {
            int ends[2];
            if (pipe2(ends, O_CLOEXEC) < 0)
                return error_from_errno(errno, "cannot make a pipe for the program");
            program_fds[fd] = ends[fd != STDIN_FILENO];
            io->fds[fd] = ends[fd == STDIN_FILENO];
        }
        fcntl(io->fds[fd], F_SETFL, O_NONBLOCK);
    }
    return NULL;
}

void program_io_receive(struct program_io *io, const Hp__ToAgent *message) {
    switch (message->body_case) {
    case HP__TO_AGENT__BODY_INPUT:
        if (io->fds[STDIN_FILENO] >= 0)
            buffer_append(&io->input, message->input.data, message->input.len);
        io->has_had_input |= message->input.len > 0;
        io->input_ended = message->input.len == 0;
        break;
    case HP__TO_AGENT__BODY_OUTPUT_WRITTEN:
        io->unacknowledged_bytes -= message->output_written;
        break;
    case HP__TO_AGENT__BODY_OUTPUT_CLOSED:
        fd_close(&io->fds[message->output_closed == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO]);
        break;
    default:
        break;
    }
}

static bool may_send_output(const struct program_io *io, const struct outbox *outbox) {
    return control_has_room(outbox) &&
           io->unacknowledged_bytes + HP__PROTOCOL__CHUNK_BYTES <= HP__PROTOCOL__WINDOW_BYTES;
}

void program_io_watch(const struct program_io *io, const struct outbox *outbox, struct pollfd fds[PROGRAM_IO_FDS]) {
    for (int fd = 0; fd < PROGRAM_IO_FDS; fd++) {
        bool wanted = fd == STDIN_FILENO ? io->input.size || io->input_ended : may_send_output(io, outbox);
        fds[fd].fd = wanted ? io->fds[fd] : -1;
        fds[fd].events = fd == STDIN_FILENO ? POLLOUT : POLLIN;
        fds[fd].revents = 0;
    }
}

static void pump_input(struct program_io *io, struct outbox *outbox) {
    ssize_t written = io->input.size ? write(io->fds[STDIN_FILENO], io->input.data, io->input.size) : 0;
    if (written > 0) {
        buffer_consume(&io->input, (size_t)written);
        control_send_input_written(outbox, (size_t)written);
    }
    /* Once the program has closed its stdin, no acknowledgement goes back, and so the host stops reading its own. */
    if ((written < 0 && errno != EAGAIN) || (io->input_ended && io->input.size == 0))
        fd_close(&io->fds[STDIN_FILENO]);
}

/* Returns whether there may be more. */
static bool pump_output(struct program_io *io, struct outbox *outbox, int fd) {
    uint8_t chunk[HP__PROTOCOL__CHUNK_BYTES];
    ssize_t got = read(io->fds[fd], chunk, sizeof chunk);
    if (got <= 0) {
        if (got == 0 || errno != EAGAIN || io->program_ended)
            fd_close(&io->fds[fd]);
        return false;
    }
    Hp__Output output = HP__OUTPUT__INIT;
    output.fd = (uint32_t)fd;
    output.data.data = chunk;
    output.data.len = (size_t)got;
    control_send(outbox, HP__TO_HOST__BODY_OUTPUT, &output.base);
    io->unacknowledged_bytes += (size_t)got;
    if (io->program_ended && (io->drain_bytes += (size_t)got) > MAX_DRAIN_BYTES)
        fd_close(&io->fds[fd]);
    return io->fds[fd] >= 0;
}

void program_io_pump(struct program_io *io, struct outbox *outbox, const struct pollfd fds[PROGRAM_IO_FDS]) {
    if (fds[STDIN_FILENO].revents && io->fds[STDIN_FILENO] >= 0)
        pump_input(io, outbox);
    for (int fd = STDERR_FILENO; fd >= STDOUT_FILENO; fd--) {
        bool ready = io->fds[fd] >= 0 && (fds[fd].revents || io->program_ended);
        while (ready && may_send_output(io, outbox))
            ready = pump_output(io, outbox, fd) && io->program_ended;
    }
}

void program_io_note_end(struct program_io *io) {
    io->program_ended = true;
    fd_close(&io->fds[STDIN_FILENO]);
}

bool program_io_is_drained(const struct program_io *io) {
    return io->fds[STDOUT_FILENO] < 0 && io->fds[STDERR_FILENO] < 0;
}
