/* Masks attention scores over a KV cache at several sizes, with the bundle of ../specs/attention.toml.
 *
 * Usage: decode [DUMP]
 * Each result is checked here. With DUMP, each call's sizes, input and result are also written to that file. */
#include <stdio.h>
#include <stdlib.h>

#include "attention.h"

/* The little of cuda.h that this program uses, so that it builds with no toolkit. */
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(uint64_t *address, size_t bytes);
int cuMemFree_v2(uint64_t address);
int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes);
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes);

enum { HEADS = 32, MINUS_INFINITY = 0xff80 /* in bfloat16 */ };

typedef struct {
    int64_t batch, q, kv, capacity;
} sizes;

static void check(int status) {
    if (status == 0) return;
    fprintf(stderr, "error %d: %s\n", status, attention_error(status));
    exit(1);
}

/* Masks the [batch, HEADS, q, kv] window of scores whose rows are `capacity` apart. */
static int mask(const attention_module *module, uint64_t scores, sizes s) {
    int64_t shape[] = {s.batch, HEADS, s.q, s.kv};
    int64_t strides[] = {HEADS * s.q * s.capacity, s.q * s.capacity, s.capacity, 1};
    const DLTensor x = {(void *)(uintptr_t)scores, {kDLCUDA, 0}, 4, {kDLBfloat, 16, 1}, shape, strides, 0};
    return attention_cache_mask(module, &x, NULL, 0, NULL); /* no workspace, and the default stream */
}

/* The number of elements that are wrong, those outside the window included. */
static size_t try_sizes(const attention_module *module, sizes s, FILE *dump) {
    const size_t count = (size_t)(s.batch * HEADS * s.q * s.capacity), bytes = count * sizeof(uint16_t);
    uint16_t *const before = malloc(bytes), *const after = malloc(bytes);
    uint64_t scores;
    size_t wrong = 0;
    if (!before || !after) exit(1);
    for (size_t i = 0; i < count; i++) before[i] = (uint16_t)(0x3c00 + rand() % 0x600);

    check(cuMemAlloc_v2(&scores, bytes));
    check(cuMemcpyHtoD_v2(scores, before, bytes));
    check(mask(module, scores, s));
    check(cuMemcpyDtoH_v2(after, scores, bytes));
    check(cuMemFree_v2(scores));

    for (size_t i = 0; i < count; i++) {
        const int64_t row = (int64_t)i / s.capacity % s.q, column = (int64_t)i % s.capacity;
        wrong += after[i] != (column < s.kv && column > row + s.kv - s.q ? MINUS_INFINITY : before[i]);
    }
    if (dump && fwrite(&s, sizeof s, 1, dump) + fwrite(before, bytes, 1, dump) + fwrite(after, bytes, 1, dump) != 3) exit(1);
    free(before);
    free(after);
    return wrong;
}

int main(int argc, char **argv) {
    static const sizes calls[] = {{1, 1, 1, 8},      {2, 1, 777, 1024},   {3, 5, 5, 8},       {1, 7, 130, 136},
                                  {4, 16, 999, 2048}, {1, 128, 128, 128}, {2, 300, 1001, 1008}, {256, 3, 20, 24}};
    const sizes more_queries_than_keys = {1, 9, 8, 8};
    FILE *const dump = argc > 1 ? fopen(argv[1], "wb") : NULL;
    attention_module *module;
    void *context;
    size_t wrong = 0;
    if (argc > 1 && !dump) return perror(argv[1]), 1;

    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(attention_load(&module));
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) wrong += try_sizes(module, calls[i], dump);
    printf("%zu calls, %zu wrong elements\n", sizeof calls / sizeof *calls, wrong);
    printf("a call outside the spec: %s\n", attention_error(mask(module, 256, more_queries_than_keys)));
    attention_unload(module);
    return wrong != 0 || (dump && fclose(dump) != 0);
}
