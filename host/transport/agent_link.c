#include "host/transport/agent_link.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "host/transport/agent_image.h"
#include "host/transport/deploy.h"
#include "host/transport/local_command.h"
#include "host/transport/ssh_command.h"

#define LOCAL_NAME "this machine"

struct agent_link {
    struct ssh_connection *connection; /* NULL for "local" */
    struct deployment deployment;
    int memory_file; /* the local agent's executable, or -1 */
};

static struct error *start_local_shell(void *context, struct command **shell) {
    /* sudo remembers a password only within the session that has the terminal. */
    bool for_sudo = *(const bool *)context;
    struct child_plan plan = {.argv = (const char *[]){"/bin/sh", NULL}, .program_fd = -1, .keep_terminal = for_sudo};
    return local_command_start(&plan, shell);
}

static struct error *start_ssh_shell(void *connection, struct command **shell) {
    /* One word means the same to every login shell. The rest goes through stdin. */
    return ssh_command_start(connection, "sh", shell);
}

/* Succeeds without an agent where the system does not run it from memory. */
static struct error *start_from_memory(struct agent_link *link, const char *agent_file,
                                       const struct shell_source *shell, bool sudo) {
    struct utsname system;
    if (uname(&system) < 0)
        return error_from_errno(errno, "cannot tell this machine's architecture");
    AUTO(agent_image) image = NULL;
    TRY(agent_image_choose(agent_file, system.machine, &image));

    struct error *refusal = agent_image_open_in_memory(image, &link->memory_file);
    if (!refusal && sudo) {
        /* sudo closes descriptors, but root can open this process's. */
        g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", getpid(), link->memory_file);
        return deploy_run_as_root(shell, LOCAL_NAME, path, &link->deployment);
    }
    if (!refusal) {
        struct child_plan plan = {.argv = (const char *[]){"hostprof-agent", NULL}, .program_fd = link->memory_file};
        refusal = local_command_start(&plan, &link->deployment.agent);
    }
    error_destroy(refusal);
    fd_close(&link->memory_file);
    return NULL;
}

static struct error *open_local(struct agent_link *link, const struct link_options *options) {
    bool sudo = options->sudo && geteuid() != 0;
    struct shell_source shell = {start_local_shell, &sudo};
    TRY(start_from_memory(link, options->agent_file, &shell, sudo));
    if (link->deployment.agent)
        return NULL;
    /* This also explains an agent that runs nowhere. */
    return deploy_agent(&shell, LOCAL_NAME, options, &link->deployment);
}

static struct error *open_ssh(struct agent_link *link, const struct link_options *options) {
    AUTO(ssh_settings) settings = NULL;
    TRY(ssh_settings_resolve(options->target, options->ssh_config, &settings));
    TRY(ssh_connection_open(settings, &link->connection));
    struct shell_source shell = {start_ssh_shell, link->connection};
    TRY(deploy_agent(&shell, settings->alias, options, &link->deployment));
    ssh_connection_stop_watching(link->connection);
    return NULL;
}

struct error *agent_link_open(const struct link_options *options, struct agent_link **link) {
    AUTO(agent_link) opened = g_new0(struct agent_link, 1);
    opened->memory_file = -1;
    TRY(g_str_equal(options->target, "local") ? open_local(opened, options) : open_ssh(opened, options));
    *link = STEAL(opened);
    return NULL;
}

struct error *agent_link_use_shell(const struct link_options *options, shell_user *use, void *context) {
    bool sudo = options->sudo && geteuid() != 0;
    if (g_str_equal(options->target, "local"))
        return use(&(struct shell_source){start_local_shell, &sudo}, LOCAL_NAME, context);
    AUTO(ssh_settings) settings = NULL;
    TRY(ssh_settings_resolve(options->target, options->ssh_config, &settings));
    struct ssh_connection *connection = NULL;
    TRY(ssh_connection_open(settings, &connection));
    struct error *error = use(&(struct shell_source){start_ssh_shell, connection}, settings->alias, context);
    ssh_connection_destroy(connection);
    return error;
}

void agent_link_destroy(struct agent_link *link) {
    g_clear_pointer(&link->deployment.agent, command_destroy);
    g_clear_pointer(&link->connection, ssh_connection_destroy);
    fd_close(&link->memory_file);
    g_free(link->deployment.folder);
    g_free(link->deployment.stderr_marker);
    g_free(link);
}

const char *agent_link_folder(const struct agent_link *link) {
    return link->connection ? link->deployment.folder : NULL;
}

struct error *agent_link_send(struct agent_link *link, const void *bytes, size_t size, size_t *sent) {
    struct command *agent = link->deployment.agent;
    return agent->ops->send(agent, bytes, size, sent);
}

struct error *agent_link_receive(struct agent_link *link, void *bytes, size_t capacity, size_t *received) {
    struct command *agent = link->deployment.agent;
    TRY(agent->ops->receive(agent, bytes, capacity, received));
    if (!agent->ending)
        return NULL;
    const char *marker = link->deployment.stderr_marker;
    const char *found = marker ? strstr(agent->stderr_tail->str, marker) : NULL;
    g_autofree char *quote = command_quote_output(found ? found + strlen(marker) : agent->stderr_tail->str);
    return error_new("the agent %s%s%s", agent->ending, *quote ? ": " : "", quote);
}

struct error *agent_link_wait(struct agent_link *link, bool want_send, struct pollfd *others, size_t other_count,
                              int timeout_ms) {
    struct command *agent = link->deployment.agent;
    return agent->ops->wait(agent, want_send, others, other_count, timeout_ms);
}
