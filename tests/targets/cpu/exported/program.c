/* Valid as C and as C++. Reads x.bin, writes out.bin, and reports in lines of "name: value". */
#define _POSIX_C_SOURCE 200809L

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels.h"

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    struct dirent *entry;
    int count = 0;
    while ((entry = readdir(tasks))) count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void log_sums(int64_t m, int64_t n, float *x, float *out) {
    double total = 0, again = 0;
    int status = -1;
    FILE *file = fopen("x.bin", "rb");
    if (fread(x, sizeof(float) * n, m, file) != (size_t)m) exit(1);
    fclose(file);
    kc_set_threads(3);
    if (kc_log_sums(0.5f, x, out, m, n, &total, NULL) != KC_OK) exit(2);
    printf("total: %.17g\nthreads: %d\n", total, count_threads());
    file = fopen("out.bin", "wb");
    fwrite(out, sizeof(float), m, file);
    fclose(file);
    if (fork() == 0) {
        kc_log_sums(0.5f, x, out, m, n, &again, NULL);
        _exit(again != total || count_threads() != 3);
    }
    wait(&status);
    printf("forked child: %d\n", status);
}

static void refusal(const char *name, int32_t code, const kc_fault *fault) {
    char text[200];
    kc_take_message(fault, text, sizeof text);
    printf("%s: %d %s\n", name, code, strstr(text, ": ") + 2);
}

static void take(int64_t m, int64_t n, float *x, float *out) {
    int32_t *at = (int32_t *)calloc(n, sizeof(int32_t));
    void *arguments[] = {x, at, out, &m, &n};
    kc_function packed = kc_take_packed;
    kc_fault fault;
    char text[200];
    at[n - 1] = 123456;
    printf("out of range: %d\n", kc_take(x, at, out, m, n, &fault));
    if (kc_take_message(&fault, NULL, 0) != kc_take_message(&fault, text, sizeof text)) exit(3);
    printf("message: %s\n", text);
    printf("with no record: %d\n", kc_take(x, at, out, m, n, NULL));
    at[n - 1] = 1;
    printf("next call: %d\n", kc_take(x, at, out, m, n, &fault));
    refusal("overlap", kc_take(x, at, x + 1, m, n - 1, &fault), &fault);
    refusal("negative", kc_take(x, at, out, m, -1, &fault), &fault);
    refusal("null", kc_take(x, NULL, out, m, n, &fault), &fault);
    printf("empty: %d\n", kc_take(NULL, NULL, NULL, 0, 0, &fault));
    at[n - 1] = -1;
    printf("packed: %d", packed(arguments, &fault));
    printf(" %d\n", out[n - 1] == x[m - 1]);
}

static void ramp(void) {
    kc_array1 result;
    bool rising = false;
    const long *values;
    if (kc_ramp(-2, 255, 3, true, &result, &rising, NULL) != KC_OK) exit(4);
    values = (const long *)result.data;
    printf("ramp: %ld %ld", (long)result.shape[0], (long)result.strides[0]);
    printf(" %ld %ld %ld %d\n", values[0], values[1], values[2], rising);
    free(result.owner);
}

int main(int count, char **words) {
    int64_t m = atol(words[count - 2]), n = atol(words[count - 1]);
    float *x = (float *)malloc(sizeof(float) * m * n);
    float *out = (float *)malloc(sizeof(float) * m * n);
    log_sums(m, n, x, out);
    take(m, m * n, x, out);
    ramp();
    return kc_show(-2, 0.1f, 1e20, NULL);
}
