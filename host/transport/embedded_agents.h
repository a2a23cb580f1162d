/* The agents inside this executable. The build generates the table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct embedded_agent {
    const char *architecture; /* "x86_64", "aarch64", "arm" or "riscv64", or the native one's `uname -m` */
    const char *sha256;       /* in hexadecimal */
    const uint8_t *start;
    const uint8_t *end;
};

/* The first is the native one. */
extern const struct embedded_agent embedded_agents[];
extern const size_t embedded_agent_count;
