/* Whole writes to blocking descriptors. */
#pragma once

#include <stddef.h>

#include "common/error.h"

/* The error's message is the errno's text alone, for the caller to wrap. */
MUST_USE struct error *io_write_all(int fd, const void *bytes, size_t size);
