/* A command on the other side of an SSH connection: one channel, with no terminal. */
#pragma once

#include "host/transport/command.h"
#include "host/transport/ssh_connection.h"

/* The user's login shell reads `command_line`. The connection must outlive the command. */
MUST_USE struct error *ssh_command_start(struct ssh_connection *connection, const char *command_line,
                                         struct command **command);
