/* The agent's loop: speaks to the host on stdin and stdout until the host closes the link. */
#pragma once

#include "common/error.h"

/* A failure that could be told to the host is not returned. Nothing that the session launched outlives a run that was
 * cut short. */
MUST_USE struct error *session_serve(void);
