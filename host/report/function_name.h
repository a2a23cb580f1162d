/* Shorter forms of demangled C++ and Rust names, for matching what users type and for narrow screens. Other names pass
 * through unchanged. Results are g_malloc'ed. */
#pragma once

/* "ns::f<int>(char) const" gives "ns::f<int>". */
char *function_name_without_parameters(const char *name);

/* Puts `replacement` for each outermost "<...>": with "", "ns::f<int>(char)" gives "ns::f(char)". */
char *function_name_without_templates(const char *name, const char *replacement);
