"""The binary interface between generated kernels and the native runtime.

A kernel is `int32_t f(void **args, kc_fault *fault)`. `args` has one entry for each variable of
`KernelInfo.inputs`, then one for each result:

    array                          its first element's address
    scalar, dimension or stride    the address of the value (bool is one byte; the last two int64_t)
    scalar result                  where to write it
    array result                   where to write { void *data, *owner; int64_t shape[rank],
                                   strides[rank]; }, strides in bytes. The caller passes each
                                   distinct `owner` to free(). It is NULL when `data` lies in an
                                   argument.

    typedef struct { int32_t code, site; int64_t values[4]; } kc_fault;

The kernel zeroes `code` on entry and returns it. All threads of a call share the record, and a
non-zero `code` is the stop flag: whoever changes it from zero, by compare-and-swap, may fill in
the rest. So whoever stops a call from outside must repeat the request until the call returns.
"""

from kernelctl.ir.definition import FAULT_VALUES

OK = 0
FAULT = 1
INTERRUPTED = 2
TIMED_OUT = 3

FAULT_TYPE = f"{{ i32, i32, [{FAULT_VALUES} x i64] }}"

# void kc_parallel(void (*task)(void *context, int64_t first, int64_t end, int64_t worker,
#                               kc_fault *fault),
#                  void *context, int64_t count, double cycles, int64_t workers, kc_fault *fault)
# Calls `task` on non-empty ranges that cover 0 to `count`, until done or stopped, and returns when
# no call is running. Concurrent calls have different `worker` numbers, all below `workers`.
# `cycles` estimates the whole job. A job that a task starts runs on that task's thread.
PARALLEL = "kc_parallel"

# int64_t kc_worker_count(void): how many threads a job may use now, the caller included.
WORKER_COUNT = "kc_worker_count"

# void kc_print(const char *format, const int64_t *values)
# In the UTF-8 format, %i is an int64_t, %u a uint64_t, %b a bool and %% a percent sign. A float has
# its format's letter, such as %d or %f, and comes as the bits of a double.
PRINT = "kc_print"
TREE = "%="  # starts a format that is a Print's tree, which only Python can follow

# void *kc_thread(void): the running thread's own record, of these words. No recursive call starts
# with the stack pointer below `limit`. After a fault in a function, the record of the thread that
# called the kernel has its kc_fault's address, and `length` pairs of words: a call's site and how
# many such calls were running, from the innermost out.
THREAD = "kc_thread"
THREAD_FIELDS = ("limit", "bottom", "top", "holder", "fault", "length", "pairs")
TRACE_SITES = 64
THREAD_BYTES = 8 * (len(THREAD_FIELDS) + 2 * TRACE_SITES)
