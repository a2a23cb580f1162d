/* What the hooks of -finstrument-functions need to hear of, beside calls. */
#pragma once

/* The thread is about to leave its calls by a jump, so the time until its next hook is not theirs. */
void call_hooks_note_jump(void);

/* Another library may come to have the addresses of one that has gone, so every thread starts a new tree. */
void call_hooks_note_unload(void);
