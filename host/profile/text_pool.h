/* Keeps one copy of each string. Unlike g_string_chunk_insert_const, it stays fast whatever the strings are. */
#pragma once

#include <stddef.h>

struct text_pool;

struct text_pool *text_pool_create(void);
void text_pool_destroy(struct text_pool *pool);

/* The pool's copy, which lasts as long as the pool. Passes NULL through. */
const char *text_pool_intern(struct text_pool *pool, const char *text);

size_t text_pool_bytes(const struct text_pool *pool);
