/* User authentication: no password, keys, keyboard-interactive and passwords, as the settings order and allow them. */
#pragma once

#include <libssh/libssh.h>

#include "host/transport/ssh_settings.h"

/* `session` is non-blocking, and its host key is verified. With `doubtful_host`, only keys are used. */
MUST_USE struct error *ssh_login(ssh_session session, const struct ssh_settings *settings, bool doubtful_host);
