/* The class that a demangled function belongs to, going by its name alone. */
#pragma once

/* "geo::Mesh<int>::area(int) const" gives "geo::Mesh<int>". A name cannot tell a namespace or a Rust module from a
 * class, so those count too. A lambda belongs where its function does, and a Rust trait's method to its type. The
 * result is g_malloc'ed, or NULL if there is no scope. */
char *class_name_of_function(const char *name);
