/* Connects the libittnotify.a of a static program, which may have no dlopen. Only the archive has this, and the linker
 * takes it when told to, with `-u hostprof_itt`. */
#include "agent/runtime/attachment.h"
#include "agent/runtime/itt.h"

extern struct itt_global itt_program_global __asm__("__itt__ittapi_global");

void hostprof_itt(void);

/* Before the program's own constructors, which may create domains. */
__attribute__((constructor(101))) void hostprof_itt(void) {
    if (!runtime_attach())
        return;
    itt_api_init(&itt_program_global, 0);
    itt_program_global.is_initialized = 1;
}
