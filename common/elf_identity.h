/* What makes two ELF files the same module, on the target and on the host alike.
 *
 * That is the GNU build-id. A file without one gets a hash of its executable segments, which stripping leaves alone,
 * so the host's unstripped original still matches the target's copy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum {
    ELF_IDENTITY_MAX_BYTES = 64
};

struct elf_identity {
    uint8_t bytes[ELF_IDENTITY_MAX_BYTES];
    uint8_t size; /* 0 if unknown */
    bool is_hash;
};

/* Reads a file of any class and machine through pread. Fails if it is not ELF. */
MUST_USE struct error *elf_identity_read(int fd, struct elf_identity *identity);

/* The same for an image in memory, such as the vDSO. */
MUST_USE struct error *elf_identity_parse(const void *image, size_t size, struct elf_identity *identity);

/* From a message's fields. Bytes past the limit give the unknown identity. */
struct elf_identity elf_identity_from_bytes(const uint8_t *bytes, size_t size, bool is_hash);

/* An unknown identity equals none, not even itself. */
bool elf_identity_equal(const struct elf_identity *a, const struct elf_identity *b);
