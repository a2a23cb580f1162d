#include "host/transport/agent_link.h"

#include <sys/utsname.h>

#include "host/transport/agent_image.h"
#include "host/transport/local_command.h"

struct agent_link {
    struct command *agent;
    char *folder;
};

struct error *agent_link_open(const struct link_options *options, struct agent_link **link) {
    if (!g_str_equal(options->target, "local") || options->sudo)
        return error_new("only --target=local without --sudo is supported");
    struct utsname system;
    uname(&system);
    AUTO(agent_image) image = NULL;
    TRY(agent_image_choose(options->agent_file, system.machine, &image));
    AUTO_CLOSE int program_fd = -1;
    TRY(agent_image_open_in_memory(image, &program_fd));
    AUTO(agent_link) opened = g_new0(struct agent_link, 1);
    struct child_plan plan = {.argv = (const char *[]){"hostprof-agent", NULL}, .program_fd = program_fd};
    TRY(local_command_start(&plan, &opened->agent));
    *link = STEAL(opened);
    return NULL;
}

void agent_link_destroy(struct agent_link *link) {
    g_clear_pointer(&link->agent, command_destroy);
    g_free(link->folder);
    g_free(link);
}

const char *agent_link_folder(const struct agent_link *link) {
    return link->folder;
}

struct error *agent_link_send(struct agent_link *link, const void *bytes, size_t size, size_t *sent) {
    return link->agent->ops->send(link->agent, bytes, size, sent);
}

struct error *agent_link_receive(struct agent_link *link, void *bytes, size_t capacity, size_t *received) {
    TRY(link->agent->ops->receive(link->agent, bytes, capacity, received));
    return link->agent->ending ? command_end_error(link->agent, "the agent") : NULL;
}

struct error *agent_link_wait(struct agent_link *link, bool want_send, struct pollfd *others, size_t other_count,
                              int timeout_ms) {
    return link->agent->ops->wait(link->agent, want_send, others, other_count, timeout_ms);
}
