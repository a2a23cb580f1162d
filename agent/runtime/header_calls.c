/* The other end of hostprof.h. */
#define HOSTPROF_DISABLE
#include "agent/runtime/hostprof.h"
#include "agent/runtime/spans.h"

static void handle_crossing(int operation, const char *domain, const char *name, uint64_t id) {
    struct span_identity identity = {SHARED_SPAN_OVERLAPPED, 0, {id, 0, 0}};
    if (operation == HOSTPROF_FRAME_BEGIN || operation == HOSTPROF_FRAME_END)
        identity = (struct span_identity){SHARED_SPAN_FRAME, span_name_intern(name), {0, 0, 0}};
    if (operation == HOSTPROF_FRAME_BEGIN)
        span_begin_crossing(&identity, span_label_intern(identity.kind, identity.domain, 0), SPAN_NOW);
    else if (operation == HOSTPROF_OVERLAPPED_BEGIN)
        span_begin_crossing(
            &identity, span_label_intern(identity.kind, span_name_intern(domain), span_name_intern(name)), SPAN_NOW);
    else
        span_end_crossing(&identity, SPAN_NOW);
}

/* An operation of a later header is ignored. */
static void handle(int operation, const char *domain, const char *name, uint64_t id) {
    switch (operation) {
    case HOSTPROF_TASK_BEGIN: {
        uint32_t domain_name = span_name_intern(domain);
        span_begin_task(span_label_intern(SHARED_SPAN_NESTED, domain_name, span_name_intern(name)), domain_name,
                        SPAN_NOW);
        break;
    }
    case HOSTPROF_TASK_END:
        span_end_task(SPAN_ANY_DOMAIN, SPAN_NOW);
        break;
    case HOSTPROF_OVERLAPPED_BEGIN:
    case HOSTPROF_OVERLAPPED_END:
    case HOSTPROF_FRAME_BEGIN:
    case HOSTPROF_FRAME_END:
        handle_crossing(operation, domain, name, id);
        break;
    case HOSTPROF_THREAD_NAME:
        span_name_thread(name);
        break;
    case HOSTPROF_PAUSE:
        span_pause();
        break;
    case HOSTPROF_RESUME:
        span_resume();
        break;
    case HOSTPROF_DETACH:
        span_detach();
        break;
    default:
        break;
    }
}

hostprof_handler hostprof_runtime_open(void) {
    return runtime_attach() ? handle : NULL;
}
