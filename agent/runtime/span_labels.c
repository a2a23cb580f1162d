#include "agent/runtime/span_labels.h"

#include "agent/runtime/text.h"

enum {
    RECENT_NAMES = 1024,
};

static bool has_text(const struct shared_name *name, const char *text, uint32_t length) {
    for (uint32_t i = 0; i < length; i++)
        if (name->text[i] != text[i])
            return false;
    return !name->text[length];
}

static uint32_t create_name(const char *text, uint32_t length) {
    uint32_t *count = &shared_spans()->name_count;
    if (__atomic_load_n(count, __ATOMIC_RELAXED) >= SPAN_MAX_NAMES)
        return 0;
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
    uint32_t offset = runtime_allocate((uint32_t)offsetof(struct shared_name, text) + length + 1);
    for (uint32_t i = 0; offset && i < length; i++)
        ((struct shared_name *)runtime_at(offset))->text[i] = text[i];
    return offset;
}

/* A long name is cut before a character of UTF-8, and not inside one. */
static bool is_cut_at(const char *text, uint32_t length) {
    const uint32_t most_character_bytes = 4;
    if (length < SPAN_NAME_BYTES - most_character_bytes)
        return false;
    uint8_t first = (uint8_t)text[length];
    return length + (first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1) >= SPAN_NAME_BYTES;
}

static uint32_t intern_name(const char *text) {
    uint32_t hash = 0;
    uint32_t length = 0;
    for (; text[length] && !is_cut_at(text, length); length++)
        hash = hash * 33 + (uint8_t)text[length];
    uint32_t *bucket = &shared_spans()->name_buckets[span_hash(hash, length) % SPAN_BUCKETS];
    uint32_t first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    /* Whoever loses a race for the bucket looks again, since the winner may have added the same. */
    for (uint32_t created = 0;;) {
        for (uint32_t offset = first; offset; offset = ((struct shared_name *)runtime_at(offset))->next)
            if (has_text(runtime_at(offset), text, length))
                return offset;
        created = created ? created : create_name(text, length);
        if (!created)
            return SPAN_NAME_REFUSED;
        ((struct shared_name *)runtime_at(created))->next = first;
        if (__atomic_compare_exchange_n(bucket, &first, created, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return created;
    }
}

/* Most names are literals, so the address suggests the answer. The text decides, since a buffer may be used again. */
uint32_t span_name_intern(const char *text) {
    static uint32_t recent[RECENT_NAMES];
    if (!text || !*text)
        return 0;
    uint32_t *guess = &recent[(uintptr_t)text % RECENT_NAMES];
    uint32_t offset = __atomic_load_n(guess, __ATOMIC_ACQUIRE);
    if (offset && are_equal(((const struct shared_name *)runtime_at(offset))->text, text))
        return offset;
    offset = intern_name(text);
    if (offset != SPAN_NAME_REFUSED)
        __atomic_store_n(guess, offset, __ATOMIC_RELEASE);
    return offset;
}

static uint32_t create_label(struct shared_spans *spans) {
    if (__atomic_load_n(&spans->label_count, __ATOMIC_RELAXED) >= SPAN_MAX_LABELS)
        return 0;
    uint32_t index = __atomic_fetch_add(&spans->label_count, 1, __ATOMIC_RELAXED);
    return index < SPAN_MAX_LABELS ? index : 0;
}

static uint32_t intern_label(uint32_t kind, uint32_t domain, uint32_t name, uintptr_t function_addr, uint32_t pid) {
    if (domain == SPAN_NAME_REFUSED || name == SPAN_NAME_REFUSED)
        return kind;
    struct shared_spans *spans = shared_spans();
    uint32_t hash = span_hash(span_hash(pid, domain + kind), name + (uint32_t)function_addr);
    uint32_t *bucket = &spans->label_buckets[hash % SPAN_BUCKETS];
    uint32_t first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    for (uint32_t created = 0;;) {
        for (uint32_t index = first; index; index = spans->labels[index].next) {
            const struct shared_label *label = &spans->labels[index];
            if (label->name == name && label->domain == domain && label->kind == kind &&
                label->function_addr == function_addr && label->pid == pid)
                return index;
        }
        created = created ? created : create_label(spans);
        if (!created)
            return kind;
        spans->labels[created] = (struct shared_label){
            .function_addr = function_addr, .next = first, .kind = kind, .domain = domain, .name = name, .pid = pid};
        if (__atomic_compare_exchange_n(bucket, &first, created, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return created;
    }
}

uint32_t span_label_intern(enum shared_span_kind kind, uint32_t domain, uint32_t name) {
    return intern_label(kind, domain, name, 0, 0);
}

uint32_t span_label_of_function(uint32_t domain, const void *function, uint32_t pid) {
    return intern_label(SHARED_SPAN_NESTED, domain, 0, (uintptr_t)function, pid);
}

void span_label_count_loss(uint32_t label, uint64_t duration_ns) {
    struct shared_spans *spans = shared_spans();
    __atomic_fetch_add(&spans->labels[label].lost_ns, duration_ns, __ATOMIC_RELAXED);
    __atomic_fetch_add(&spans->labels[label].lost_count, 1, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&spans->has_losses, __ATOMIC_RELAXED))
        __atomic_store_n(&spans->has_losses, 1, __ATOMIC_RELEASE);
}
