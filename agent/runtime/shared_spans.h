/* The part of the shared memory that holds a program's spans, which are its tasks and frames, and its pauses.
 *
 * A span waits on its thread's stack, or in the table of crossing spans, for as long as it is open. When it ends, one
 * record goes into that thread's chunk. So the agent finds everything here even if the program is killed. */
#pragma once

#include <stdint.h>

enum {
    SPAN_NAME_BYTES = 256, /* longer names are cut */
    SPAN_MAX_NAMES = 32768,
    SPAN_MAX_LABELS = 16384,
    SPAN_BUCKETS = 4096,
    SPAN_MAX_DEPTH = 255,
    SPAN_MAX_STACKS = 4096,
    SPAN_CHUNK_RECORDS = 511,
    SPAN_MAX_CHUNKS = 3072,
    SPAN_MAX_CROSSING = 16384,
};

/* The first labels have no name, and stand for all of their kind that there is no room for. */
enum shared_span_kind {
    SHARED_SPAN_NESTED,
    SHARED_SPAN_OVERLAPPED,
    SHARED_SPAN_FRAME,
    SHARED_SPAN_KINDS,
};

/* Only as much of `text` is allocated as it needs. Equal names are one, so their offsets can be compared. */
struct shared_name {
    uint32_t next; /* in its bucket */
    char text[SPAN_NAME_BYTES];
};

/* Stands for the offset of a name that there is no room for. */
#define SPAN_NAME_REFUSED UINT32_C(1)

struct shared_label {
    uint64_t function_addr; /* names the task if `name` is 0 */
    uint64_t lost_count;    /* of spans that there was no room for */
    uint64_t lost_ns;
    uint32_t next; /* in its bucket */
    uint32_t kind;
    uint32_t domain; /* the offset of a name, or 0 */
    uint32_t name;
    uint32_t pid; /* whose function it is */
    uint32_t unused;
};

enum shared_record_kind {
    SHARED_RECORD_SPAN,
    SHARED_RECORD_UNFINISHED, /* its thread ended first */
    SHARED_RECORD_PAUSE,
    SHARED_RECORD_TITLE, /* `label` is the offset of the thread's name */
    SHARED_RECORD_IGNORE,
};

struct shared_record {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint32_t kind;
    uint32_t label;
    uint32_t tid;
    uint32_t depth;
};

struct shared_chunk {
    uint32_t count; /* raised after a record is written */
    uint32_t unused[7];
    struct shared_record records[SPAN_CHUNK_RECORDS];
};

struct shared_open_task {
    uint64_t begin_ns;
    uint32_t label;
    uint32_t domain;
};

struct shared_stack {
    uint32_t depth; /* those past the limit count, but are lost */
    uint32_t unused[3];
    struct shared_open_task tasks[SPAN_MAX_DEPTH];
};

/* A chunk or a stack, which one thread at a time has to itself. Only the agent frees a chunk. */
struct shared_lease {
    uint32_t owner;  /* a tid; 0 if it is free; or SPAN_LEASE_RETURNED */
    uint32_t offset; /* 0 until its first owner has allocated it */
};

#define SPAN_LEASE_RETURNED UINT32_MAX

/* An open span that any thread of its process may end. */
struct shared_crossing {
    uint32_t key; /* 0 if the entry is free, 1 while it changes hands; else a hash of `pid`, `scope` and `id` */
    uint32_t pid;
    uint32_t scope;
    uint32_t tid;
    uint32_t label;
    uint32_t unused;
    uint64_t id[3];
    uint64_t begin_ns;
};

/* The program pauses and resumes at no more cost than a clock read, and the host drops the samples in between. The
 * agent stops the events when it sees a pause, and only then does resuming have to wait for it. */
enum shared_phase {
    PHASE_COLLECTING,
    PHASE_CHANGING, /* a thread is busy with `paused_since_ns` */
    PHASE_WAKING,   /* the program waits for the agent, on this word as a futex */
    PHASE_PAUSED,
    PHASE_STOPPED, /* and the agent has acted on it */
};

struct shared_spans {
    uint64_t paused_since_ns;
    uint32_t phase;
    uint32_t is_detached; /* nothing resumes any more */
    uint32_t chunk_limit;
    uint32_t unused[11]; /* every task reads the above, so it has a cache line to itself */

    uint32_t chunk_count; /* of leases that were ever taken */
    uint32_t stack_count;
    uint32_t busy_chunks;
    uint32_t name_count;
    uint32_t label_count;
    uint32_t has_crossing;
    uint32_t has_losses;
    uint32_t has_resumed;

    struct shared_lease chunks[SPAN_MAX_CHUNKS];
    struct shared_lease stacks[SPAN_MAX_STACKS];
    uint32_t name_buckets[SPAN_BUCKETS];
    uint32_t label_buckets[SPAN_BUCKETS];
    struct shared_label labels[SPAN_MAX_LABELS];
    struct shared_crossing crossing[SPAN_MAX_CROSSING];
};
