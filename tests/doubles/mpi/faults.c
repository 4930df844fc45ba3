// Stands before a real MPI library and injects ROOFMARK_DOUBLE_MPI_FAULTS. README.md says what each does.
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A pointer in Open MPI and an integer in MPICH. Either is passed as one word.
typedef uintptr_t Handle;

enum Kind { SLOW, HANG, DIE, FLIP, KINDS };
enum Operation { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, MESSAGE, BARRIER, INIT, OPERATIONS };
static const char *const KIND_NAMES[] = {"slow", "hang", "die", "flip"};
static const char *const OPERATION_NAMES[] = {"all-reduce", "all-gather", "reduce-scatter", "all-to-all",
                                              "message",    "barrier",    "init"};

enum { MOST_FAULTS = 16 };
static struct Fault {
    int kind, operation;
    long milliseconds, calls_spared, least_bytes;
} faults[MOST_FAULTS];
static int fault_count;

static _Noreturn void reject(const char *text) {
    fprintf(stderr, "test double: '%s' has no place in ROOFMARK_DOUBLE_MPI_FAULTS\n", text);
    abort();
}

static int place_of(const char *name, const char *const *names, int count) {
    for (int place = 0; place < count; place++)
        if (strcmp(name, names[place]) == 0) return place;
    reject(name);
}

static long number(const char *text) {
    char *end;
    const long value = strtol(text, &end, 10);
    if (end == text || *end) reject(text);
    return value;
}

// From the launcher, so that it is known before MPI starts. A process that is no rank has -1.
static long own_rank(void) {
    const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"};
    for (int name = 0; name < 3; name++)
        if (getenv(names[name])) return number(getenv(names[name]));
    return -1;
}

static void read_fault(char *entry) {
    char *head = strsep(&entry, ":"), *value = strsep(&head, "@"), *name = strsep(&value, "=");
    struct Fault fault = {place_of(name, KIND_NAMES, KINDS), OPERATIONS, value ? number(value) : 20, 0, 0};
    for (char *option; (option = strsep(&entry, ":"));) {
        if (strncmp(option, "after=", 6) == 0) fault.calls_spared = number(option + 6);
        else if (strncmp(option, "bytes=", 6) == 0) fault.least_bytes = number(option + 6);
        else fault.operation = place_of(option, OPERATION_NAMES, OPERATIONS);
    }
    if (fault_count == MOST_FAULTS) reject(name);
    if (!head || number(head) == own_rank()) faults[fault_count++] = fault;
}

__attribute__((constructor)) static void read_faults(void) {
    const char *setting = getenv("ROOFMARK_DOUBLE_MPI_FAULTS");
    char *list = strdup(setting ? setting : "");
    for (char *entry; (entry = strsep(&list, ","));)
        if (*entry) read_fault(entry);
}

int PMPI_Type_size(Handle, int *);

static long bytes_of(int count, Handle type) {
    int size = 0;
    if (count > 0) PMPI_Type_size(type, &size);
    return (long)count * size;
}

// Says whether the result is to be corrupted.
static bool meet_faults(int operation, long bytes) {
    const char *gpu_support = operation == INIT ? getenv("MPICH_GPU_SUPPORT_ENABLED") : NULL;
    if (gpu_support && strcmp(gpu_support, "1") == 0) {
        fputs("test double: Cray's MPI aborts here, since its library for GPUs is not linked\n", stderr);
        abort();
    }
    bool flips = false;
    for (struct Fault *fault = faults; fault < faults + fault_count; fault++) {
        const bool covers = fault->operation == OPERATIONS ? operation < BARRIER : fault->operation == operation;
        if (!covers || bytes < fault->least_bytes || fault->calls_spared-- > 0) continue;
        if (fault->kind == SLOW) usleep(fault->milliseconds * 1000);
        if (fault->kind == DIE) raise(SIGKILL);
        while (fault->kind == HANG) pause();
        flips |= fault->kind == FLIP;
    }
    return flips && bytes > 0;
}

// `result` is null where the call returns before it has one, or has none.
#define WRAP(name, operation, bytes, result, parameters, arguments)                                            \
    int PMPI_##name parameters;                                                                                \
    int MPI_##name parameters {                                                                                \
        const long size = bytes;                                                                               \
        const bool flips = meet_faults(operation, size);                                                       \
        const int status = PMPI_##name arguments;                                                              \
        unsigned char *const written = result;                                                                 \
        if (flips && written) written[size - 1] ^= 0x10;                                                       \
        return status;                                                                                         \
    }

#define REDUCTION(name, started, operation)                                                                    \
    WRAP(name, operation, bytes_of(count, type), to,                                                           \
         (void *from, void *to, int count, Handle type, Handle sum, Handle group),                             \
         (from, to, count, type, sum, group))                                                                  \
    WRAP(started, operation, bytes_of(count, type), NULL,                                                      \
         (void *from, void *to, int count, Handle type, Handle sum, Handle group, void *request),              \
         (from, to, count, type, sum, group, request))

#define EXCHANGE(name, started, operation)                                                                     \
    WRAP(name, operation, bytes_of(count, type), to,                                                           \
         (void *from, int sent, Handle sent_type, void *to, int count, Handle type, Handle group),             \
         (from, sent, sent_type, to, count, type, group))                                                      \
    WRAP(started, operation, bytes_of(count, type), NULL,                                                      \
         (void *from, int sent, Handle sent_type, void *to, int count, Handle type, Handle group, void *request), \
         (from, sent, sent_type, to, count, type, group, request))

REDUCTION(Allreduce, Iallreduce, ALL_REDUCE)
REDUCTION(Reduce_scatter_block, Ireduce_scatter_block, REDUCE_SCATTER)
EXCHANGE(Allgather, Iallgather, ALL_GATHER)
EXCHANGE(Alltoall, Ialltoall, ALL_TO_ALL)

WRAP(Send, MESSAGE, bytes_of(count, type), NULL,
     (void *from, int count, Handle type, int peer, int tag, Handle group), (from, count, type, peer, tag, group))
WRAP(Isend, MESSAGE, bytes_of(count, type), NULL,
     (void *from, int count, Handle type, int peer, int tag, Handle group, void *request),
     (from, count, type, peer, tag, group, request))
WRAP(Sendrecv, MESSAGE, bytes_of(count, type), to,
     (void *from, int sent, Handle sent_type, int target, int sent_tag, void *to, int count, Handle type,
      int source, int tag, Handle group, void *outcome),
     (from, sent, sent_type, target, sent_tag, to, count, type, source, tag, group, outcome))
WRAP(Barrier, BARRIER, 0, NULL, (Handle group), (group))
WRAP(Init, INIT, 0, NULL, (int *count, char ***words), (count, words))
WRAP(Init_thread, INIT, 0, NULL, (int *count, char ***words, int wanted, int *given), (count, words, wanted, given))
