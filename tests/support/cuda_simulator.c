// A stand-in for libcuda.so.1 that runs kernels on the CPU; cuda_simulator.py supplies their code.
// A launch runs in the background, one workgroup at a time, with each thread on a stack of its own.
// Every allocation starts as garbage and ends at a page that cannot be touched.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, NOT_READY = 600 };
enum { VERSION = 12000 };  // the oldest that kernelctl runs on
enum { WARP = 32, MOST_THREADS = 1024, STACK = 1 << 20, PAGE = 4096, SIDE_STREAM = 77 };

typedef struct {
    void (*run)(uint64_t *);
    int64_t parameters, sizes[1024];
} Function;

// The simulator's side. Python sets the hooks and reads the counts.
void *(*load_module)(const char *);
Function *(*find_function)(void *, const char *);
int64_t memory_left = 1LL << 33, allocations, launches, waits_for_events, last_stream, captured;

static __thread int contexts;
#define IN_CONTEXT if (!contexts) return INVALID_CONTEXT

// Threads of a workgroup.

__attribute__((naked)) static void switch_to(void **save, void *resume) {
    __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
            "mov %rsp, (%rdi); mov %rsi, %rsp;"
            "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

typedef struct { int size, waiting, round; } Barrier;
static struct { Function *function; uint64_t parameters[1024]; int groups, threads; } job;
static void *scheduler, *suspended[MOST_THREADS];
static Barrier whole, warps[MOST_THREADS / WARP];
static int group, thread, progress, mailbox[MOST_THREADS];

static void meet(Barrier *barrier) {
    int round = barrier->round;
    progress = 1;
    if (++barrier->waiting == barrier->size) barrier->waiting = 0, barrier->round++;
    while (barrier->round == round) switch_to(&suspended[thread], scheduler);
}

static void live(void) {
    void *unused;
    job.function->run(job.parameters);
    suspended[thread] = 0, progress = 1;
    switch_to(&unused, scheduler);
}

static void *run_grid(void *unused) {
    static char *stacks;
    int private = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    if (!stacks) stacks = mmap(0, 1L * STACK * MOST_THREADS, PROT_READ | PROT_WRITE, private, -1, 0);
    for (group = job.groups - 1; group >= 0; group--) {
        whole = (Barrier){job.threads};
        for (int i = 0; i < job.threads; i++) {
            warps[i / WARP] = (Barrier){WARP};
            void **top = (void **)(stacks + (i + 1L) * STACK - 64 * (i % 64));
            top[-2] = live, suspended[i] = top - 8;
        }
        for (int alive = 1; alive;) {
            alive = progress = 0;
            for (thread = 0; thread < job.threads; thread++)
                if (suspended[thread]) alive = 1, switch_to(&scheduler, suspended[thread]);
            if (alive && !progress) fputs("some threads never reach a barrier\n", stderr), abort();
        }
    }
    return 0;
}

int nvvm_read_ptx_sreg_tid_x(void) { return thread; }
int nvvm_read_ptx_sreg_ctaid_x(void) { return group; }
void nvvm_barrier_cta_sync_aligned_all(int number) { meet(&whole); }
int nvvm_shfl_sync_bfly_i32(int mask, int value, int gap, int clamp) {
    mailbox[thread] = value;
    meet(&warps[thread / WARP]);
    value = mailbox[thread ^ gap];
    meet(&warps[thread / WARP]);
    return value;
}
static float flush(float x) { return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x; }
float nvvm_rsqrt_approx_ftz_f(float x) { return 1 / sqrtf(flush(x)); }
float nvvm_div_full(float x, float y) { return x / y; }

// The queue.

static pthread_t worker;
static int busy;

static int finish(void) {
    IN_CONTEXT;
    if (busy) pthread_join(worker, 0);
    return busy = 0;
}

int cuLaunchKernel(Function *function, unsigned groups, unsigned y, unsigned z, unsigned threads,
                   unsigned down, unsigned deep, unsigned shared, void *stream, void **parameters) {
    if (finish()) return INVALID_CONTEXT;
    if (!groups || groups > INT32_MAX || threads > MOST_THREADS) return INVALID_VALUE;
    job.function = function, job.groups = groups, job.threads = threads;
    for (int i = 0; i < function->parameters; i++)
        memcpy(job.parameters + i, parameters[i], function->sizes[i]);
    launches++, last_stream = (int64_t)stream, busy = 1;
    return pthread_create(&worker, 0, run_grid, 0);
}

int cuStreamQuery(void *stream) {
    IN_CONTEXT;
    return busy && pthread_tryjoin_np(worker, 0) ? NOT_READY : (busy = 0);
}
int cuStreamSynchronize(int64_t stream) { return stream == SIDE_STREAM ? 0 : finish(); }
int cuCtxSynchronize(void) { return finish(); }
int cuStreamBeginCapture(int64_t stream) { return captured = stream, 0; }
int cuStreamEndCapture(int64_t stream, int64_t *graph) { return *graph = captured = 0; }
int cuStreamCreate(int64_t *stream, unsigned flags) { return *stream = SIDE_STREAM, 0; }
int cuStreamIsCapturing(int64_t stream, int *status) { return *status = stream == captured, 0; }
int cuStreamWaitEvent(void) { return waits_for_events++, 0; }

int cuEventCreate(double **event, unsigned flags) {
    *event = calloc(2, sizeof(double));
    return (*event)[1] = !flags, 0;
}
int cuEventRecord(double *event, void *stream) {
    struct timespec now;
    if (event[1]) finish();
    clock_gettime(CLOCK_MONOTONIC, &now);
    return *event = 1e3 * now.tv_sec + 1e-6 * now.tv_nsec, 0;
}
int cuEventSynchronize(void) { return finish(); }
int cuEventElapsedTime(float *elapsed, double *start, double *end) {
    return *elapsed = *end - *start, 0;
}

// Memory. The page before a block holds its size.

static size_t pages_for(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

int cuMemAlloc(char **address, size_t size) {
    IN_CONTEXT;
    if (!size) return INVALID_VALUE;
    if (size > memory_left) return OUT_OF_MEMORY;
    size = (size + 15) / 16 * 16;
    size_t length = pages_for(size) + 2 * PAGE;
    char *start = mmap(0, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + length - PAGE, PAGE, PROT_NONE);
    *(size_t *)start = size, *address = start + length - PAGE - size;
    memset(*address, 0xCB, size < 1 << 26 ? size : 1 << 26);
    return memory_left -= size, allocations++, 0;
}
int cuMemAllocHost(void **address, size_t size) { return *address = malloc(size), 0; }
int cuMemFree(uintptr_t address) {
    if (finish()) return INVALID_CONTEXT;
    size_t *start = (size_t *)(address / PAGE * PAGE - PAGE);
    return memory_left += *start, munmap(start, pages_for(*start) + 2 * PAGE);
}
int cuMemcpyHtoDAsync(void *to, void *from, size_t size, int64_t stream) {
    return cuStreamSynchronize(stream) ?: (memcpy(to, from, size), 0);
}
int cuMemcpyDtoHAsync(void *to, void *from, size_t size, int64_t stream) {
    return cuMemcpyHtoDAsync(to, from, size, stream);
}
int cuPointerGetAttribute(int *ordinal, int attribute, void *address) { return *ordinal = 0; }

// Modules, the device and its context.

int cuModuleLoadDataEx(void **module, const char *ptx) {
    IN_CONTEXT;
    return (*module = load_module(ptx)) ? 0 : INVALID_VALUE;
}
int cuModuleGetFunction(Function **function, void *module, const char *name) {
    IN_CONTEXT;
    return (*function = find_function(module, name)) ? 0 : INVALID_VALUE;
}
int cuModuleUnload(void) { return finish(); }
int cuFuncGetAttribute(int *value, int attribute) { return *value = attribute == 4 ? 32 : 0, 0; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, void *function, int threads) {
    return *groups = 2048 / threads, 0;
}

int cuInit(void) { return 0; }
int cuDriverGetVersion(int *version) { return *version = VERSION, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device) { return *device = 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "simulated GPU"), 0; }
int cuDeviceGetAttribute(int *value, int attribute) {
    return *value = attribute == 75 ? 9 : attribute == 16 ? 132 : attribute == 39 ? 2048 : 0, 0;
}
int cuDevicePrimaryCtxRetain(int64_t *context) { return *context = 1, 0; }
int cuCtxPushCurrent(void) { return contexts++, 0; }
int cuCtxPopCurrent(int64_t *context) { return contexts--, *context = 1, 0; }
int cuGetErrorString(int code, const char **text) { return *text = "simulated error", 0; }

int cuGetProcAddress_v2(const char *name, void **function, int version) {
    static void *self;
    if (version > VERSION) return *function = 0, INVALID_VALUE;
    if (!self) self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!strcmp(name, "cuGetProcAddress")) name = "cuGetProcAddress_v2";  /* as bindings 12 ask */
    return *function = dlsym(self, name), 0;
}
