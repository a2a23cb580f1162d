/* Marks tasks and frames, through the ITT API if WITH_ITT is defined and else through hostprof.h. The argument names a
 * scene. Lengths that a test may compare with are printed as "NAME SECONDS": they are measured inside each task. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#ifdef WITH_ITT
#include <ittnotify.h>
static __itt_domain *domain;
#define BEGIN(name) __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name))
#define END() __itt_task_end(domain)
#define BEGIN_OVERLAPPED(name, id)                                                                                     \
    __itt_task_begin_overlapped(domain, __itt_id_make(domain, id), __itt_null, __itt_string_handle_create(name))
#define END_OVERLAPPED(id) __itt_task_end_overlapped(domain, __itt_id_make(domain, id))
#define BEGIN_FRAME() __itt_frame_begin_v3(domain, NULL)
#define END_FRAME() __itt_frame_end_v3(domain, NULL)
#define NAME_THREAD(name) __itt_thread_set_name(name)
#define PAUSE() __itt_pause()
#define RESUME() __itt_resume()
#define DETACH() __itt_detach()
#else
#define HOSTPROF_DOMAIN "shop"
#include "agent/runtime/hostprof.h"
#define BEGIN hostprof_task_begin
#define END hostprof_task_end
#define BEGIN_OVERLAPPED hostprof_overlapped_begin
#define END_OVERLAPPED hostprof_overlapped_end
#define BEGIN_FRAME() hostprof_frame_begin("shop")
#define END_FRAME() hostprof_frame_end("shop")
#define NAME_THREAD hostprof_thread_name
#define PAUSE hostprof_pause
#define RESUME hostprof_resume
#define DETACH hostprof_detach
#endif

enum {
    FLOOD_TASKS = 300000
};

static NOINLINE void parse_order(void) {
    SPIN_FOR(0.01)
}

static NOINLINE void pack_order(void) {
    SPIN_FOR(0.02)
}

static NOINLINE void unmeasured(void) {
    SPIN_FOR(0.1)
}

static void nap(void) {
    usleep(10000);
}

static void timed(const char *name, void (*work)(void)) {
    BEGIN(name);
    double begin_s = now_s();
    work();
    double length_s = now_s() - begin_s;
    END();
    printf("%s %.9f\n", name, length_s);
}

static void serve(void) {
    timed("parse", parse_order);
    timed("pack", pack_order);
    timed("nap", nap);
}

static void *courier(void *context) {
    NAME_THREAD("a courier with a long name");
    BEGIN("deliver");
    END();
    END_OVERLAPPED(1);
    BEGIN("abandoned");
    return context;
}

#ifdef WITH_ITT
static void read_slow_clock(__itt_clock_info *info, void *context) {
    (void)context;
    *info = (__itt_clock_info){.clock_freq = 1000, .clock_base = 5000};
}

static void *bystander(void *context) {
    __itt_thread_ignore();
    BEGIN("ignored");
    unmeasured();
    END();
    return context;
}

static void use_the_rest_of_itt(__itt_string_handle *early) {
    pthread_t thread;
    pthread_create(&thread, NULL, bystander, NULL);
    pthread_join(thread, NULL);

    __itt_task_begin(domain, __itt_null, __itt_null, early);
    END();
    __itt_task_begin_fn(domain, __itt_null, __itt_null, (void *)unmeasured);
    END();

    __itt_domain *late = __itt_domain_create("late");
    __itt_clock_domain *clock = __itt_clock_domain_create(read_slow_clock, NULL);
    __itt_task_begin_ex(late, clock, 4950, __itt_null, __itt_null, __itt_string_handle_create("on another clock"));
    __itt_task_end_ex(late, clock, 4975);
    __itt_timestamp now = __itt_get_timestamp();
    __itt_frame_submit_v3(late, NULL, now - 4000000, now);

    late->flags = 0;
    __itt_task_begin(__itt_domain_create("late"), __itt_null, __itt_null, __itt_string_handle_create("disabled"));
    __itt_task_end(late);
}
#endif

static void run_shop(void) {
    BEGIN_OVERLAPPED("order", 1);
    BEGIN_OVERLAPPED("order", 2);
    for (int i = 0; i < 10; i++) {
        BEGIN_FRAME();
        timed("serve", serve);
        END_FRAME();
    }
    /* The second thread gets the first one's stack, and so its thread pointer. */
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, courier, NULL);
        pthread_join(thread, NULL);
    }
    END_OVERLAPPED(2);
}

static void run_family(char *program) {
    BEGIN("parent");
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            END(); /* which is not the child's to end */
            BEGIN("child");
            END();
            for (int fd = 3; fd < 1024; fd++)
                close(fd);
            execl(program, program, "one", (char *)NULL);
        }
        wait(NULL);
    }
    END();
}

static void run_paused(void) {
    for (int i = 0; i < 2; i++) {
        double begin_s = now_s();
        BEGIN("hidden");
        unmeasured();
        END();
        printf("paused %.9f\n", now_s() - begin_s);
        RESUME();
        for (int k = 0; k < 3; k++)
            timed("pack", pack_order);
        PAUSE();
    }
    DETACH();
    RESUME();
    unmeasured();
}

static void touch_pages(size_t count) {
    size_t page_bytes = (size_t)getpagesize();
    volatile char *pages = mmap(NULL, count * page_bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < count; i++)
        pages[i * page_bytes] = 1;
    munmap((void *)pages, count * page_bytes);
}

/* The same work inside pauses and outside, so page faults come at one rate whichever part is counted. */
static void run_flickering(void) {
    const int rounds = 4000;
    const size_t pages = 20;
    for (int i = 0; i < rounds; i++) {
        touch_pages(pages);
        PAUSE();
        touch_pages(pages);
        RESUME();
    }
    printf("per_fault %.12f\n", (double)clock() / CLOCKS_PER_SEC / (2.0 * rounds * (double)pages));
}

static void run_many(long count) {
    for (long i = 0; i < count; i++) {
        BEGIN("tiny");
        END();
    }
}

/* With the agent stopped, nothing empties the memory. */
static void run_flood(void) {
    kill(getppid(), SIGSTOP);
    run_many(FLOOD_TASKS);
    kill(getppid(), SIGCONT);
}

static void run_past_limits(void) {
    char long_name[401] = "";
    for (size_t i = 0; i < 400; i++)
        long_name[i] = "é"[i % 2];
    BEGIN(long_name);
    END();
    for (int i = 0; i < 300; i++)
        BEGIN("deep");
    for (int i = 0; i < 300; i++)
        END();
    for (int i = 0; i < 20000; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "request %d", i);
        BEGIN(name);
        END();
    }
}

int main(int argc, char **argv) {
    const char *scene = argc > 1 ? argv[1] : "shop";
#ifdef WITH_ITT
    domain = __itt_domain_create("shop");
    __itt_string_handle *early = __itt_string_handle_create("early");
#endif
    if (strcmp(scene, "shop") == 0) {
        run_shop();
#ifdef WITH_ITT
        use_the_rest_of_itt(early);
#endif
    } else if (strcmp(scene, "family") == 0) {
        run_family(argv[0]);
    } else if (strcmp(scene, "paused") == 0) {
        run_paused();
    } else if (strcmp(scene, "flickering") == 0) {
        run_flickering();
    } else if (strcmp(scene, "flood") == 0) {
        run_flood();
    } else if (strcmp(scene, "limits") == 0) {
        run_past_limits();
    } else if (strcmp(scene, "killed") == 0) {
        run_many(1000);
        BEGIN_OVERLAPPED("order", 1);
        BEGIN("doomed");
        (void)raise(SIGKILL);
    } else {
        run_many(1);
    }
    return 0;
}
