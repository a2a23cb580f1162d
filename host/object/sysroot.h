/* Paths within a copy of a target's file system. */
#pragma once

/* Where `path` leads when `sysroot` is the root: neither an absolute symbolic link nor ".." leaves it. The result is
 * g_malloc'ed, and need not exist. NULL if the links form a loop. */
char *sysroot_resolve(const char *sysroot, const char *path);
