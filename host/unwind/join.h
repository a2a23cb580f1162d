/* Completes a cut stack with the outer frames of the thread's previous one.
 *
 * That is right only if the thread has not returned through those frames in between, which no sample can prove: two
 * callers with frames of one size leave the same recursion at the same addresses. Even a match of sixteen different
 * calls gives a wrong caller in a compiler for one join in twenty. So a join needs a match that chance, and a
 * plain recursion, do not give: a long one that does not repeat itself, as the walk of a large data structure has. */
#pragma once

#include "host/unwind/walk.h"

/* Returns how many frames of the trail belong outside the walk's frames, or 0 if there is too little evidence. */
uint32_t join_find(const struct walk *walk, const struct unwind_trail *trail);
