// The workloads that PyTorch has no single operator for, as a careful CUDA programmer writes them:
// coalesced and 16 bytes wide where that helps, with no bounds checks. Built with --use_fast_math.
// Each has several variants or launch shapes, and the race takes the fastest.
// They assume the race's sizes: extents that are multiples of 1,024, and aligned arrays.

#include <cuda_runtime.h>
#include <stdint.h>

static unsigned blocks_for(int64_t items, int threads) { return (items + threads - 1) / threads; }

__device__ float normal_cdf(float x) { return 0.5f * (1.0f + erff(x * 0.7071067812f)); }

__device__ float price(float spot, float strike, float years, float rate, float sigma) {
    float spread = sigma * sqrtf(years);
    float d1 = (logf(spot / strike) + (rate + 0.5f * sigma * sigma) * years) / spread;
    return spot * normal_cdf(d1) - strike * expf(-rate * years) * normal_cdf(d1 - spread);
}

__global__ void price_fours(const float4 *__restrict__ spot, const float4 *__restrict__ strike,
                            const float4 *__restrict__ years, float rate, float sigma,
                            float4 *__restrict__ call, int fours) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= fours) return;
    float4 s = spot[i], k = strike[i], t = years[i];
    call[i] = make_float4(price(s.x, k.x, t.x, rate, sigma), price(s.y, k.y, t.y, rate, sigma),
                          price(s.z, k.z, t.z, rate, sigma), price(s.w, k.w, t.w, rate, sigma));
}

extern "C" void black_scholes(int variant, const float4 *spot, const float4 *strike,
                              const float4 *years, float rate, float sigma, float4 *call, int n) {
    int threads = 128 << variant;
    price_fours<<<blocks_for(n / 4, threads), threads>>>(spot, strike, years, rate, sigma, call,
                                                         n / 4);
}

// COPIES counters for each value, so that the threads of a warp meet in fewer banks.
template <int COPIES>
__global__ void count_bytes(const uint4 *__restrict__ x, int *counts, int sixteens) {
    __shared__ int own[256 * COPIES];
    for (int i = threadIdx.x; i < 256 * COPIES; i += blockDim.x) own[i] = 0;
    __syncthreads();
    int *column = own + threadIdx.x % COPIES;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < sixteens; i += gridDim.x * blockDim.x) {
        uint4 loaded = x[i];
        unsigned words[] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
        for (int byte = 0; byte < 16; byte++)
            atomicAdd(column + (words[byte / 4] >> byte % 4 * 8 & 255) * COPIES, 1);
    }
    __syncthreads();
    for (int value = threadIdx.x; value < 256; value += blockDim.x) {
        int total = 0;
        for (int copy = 0; copy < COPIES; copy++)
            total += own[value * COPIES + (copy + value) % COPIES];
        atomicAdd(counts + value, total);
    }
}

extern "C" void histogram(int variant, const uint4 *x, int *counts, int n) {
    static int multiprocessors;
    if (!multiprocessors)
        cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    if (variant == 0) count_bytes<1><<<multiprocessors * 8, 256>>>(x, counts, n / 16);
    if (variant == 1) count_bytes<8><<<multiprocessors * 4, 512>>>(x, counts, n / 16);
    if (variant == 2) count_bytes<32><<<multiprocessors * 2, 1024>>>(x, counts, n / 16);
}

// TEAM threads share a row.
template <int TEAM>
__global__ void multiply_rows(const int *__restrict__ starts, const int *__restrict__ columns,
                              const float *__restrict__ values, const float *__restrict__ x,
                              float *__restrict__ y) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x, row = thread / TEAM;
    float total = 0;
    for (int k = starts[row] + thread % TEAM, end = starts[row + 1]; k < end; k += TEAM)
        total += values[k] * x[columns[k]];
    for (int gap = TEAM / 2; gap; gap /= 2) total += __shfl_down_sync(~0u, total, gap, TEAM);
    if (thread % TEAM == 0) y[row] = total;
}

extern "C" void spmv(int variant, const int *starts, const int *columns, const float *values,
                     const float *x, float *y, int m) {
    if (variant == 0) multiply_rows<4><<<m / 64, 256>>>(starts, columns, values, x, y);
    if (variant == 1) multiply_rows<8><<<m / 32, 256>>>(starts, columns, values, x, y);
    if (variant == 2) multiply_rows<16><<<m / 16, 256>>>(starts, columns, values, x, y);
}

// Each thread walks down ROWS rows, and keeps what the next row needs in registers.
template <int ROWS>
__global__ void relax_column(const float *__restrict__ u, float *__restrict__ out, int m, int n) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, first = 1 + blockIdx.y * ROWS;
    if (j < 1 || j >= n - 1) return;
    float above = u[(first - 1) * n + j], here = u[first * n + j];
#pragma unroll
    for (int i = first; i < first + ROWS; i++) {
        if (i >= m - 1) break;
        float below = u[(i + 1) * n + j];
        out[i * n + j] = 0.2f * (here + above + below + u[i * n + j - 1] + u[i * n + j + 1]);
        above = here, here = below;
    }
}

__global__ void relax_fours(const float *__restrict__ u, float *__restrict__ out, int m, int n) {
    int j = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    int i = 1 + blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= m - 1) return;
    const float *at = u + i * n + j;
    float4 c = *(const float4 *)at, a = *(const float4 *)(at - n), b = *(const float4 *)(at + n);
    float4 r = make_float4(0.2f * (c.x + a.x + b.x + at[-1] + c.y),
                           0.2f * (c.y + a.y + b.y + c.x + c.z),
                           0.2f * (c.z + a.z + b.z + c.y + c.w),
                           0.2f * (c.w + a.w + b.w + c.z + at[4]));
    float *to = out + i * n + j;
    if (j == 0) r.x = to[0];
    if (j == n - 4) r.w = to[3];
    *(float4 *)to = r;
}

extern "C" void jacobi(int variant, const float *u, float *out, int m, int n) {
    if (variant == 0) relax_column<4><<<dim3(n / 256, blocks_for(m - 2, 4)), 256>>>(u, out, m, n);
    if (variant == 1) relax_column<8><<<dim3(n / 256, blocks_for(m - 2, 8)), 256>>>(u, out, m, n);
    if (variant == 2) relax_fours<<<dim3(n / 256, blocks_for(m - 2, 4)), dim3(64, 4)>>>(u, out, m, n);
}

// All the loads come first, so that they are in flight together.
template <int ROWS>
__global__ void blur_column(const float *__restrict__ image, float *__restrict__ out, int m, int n) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, first = blockIdx.y * ROWS;
    if (j >= n - 2) return;
    float sums[ROWS + 2];
#pragma unroll
    for (int row = 0; row < ROWS + 2; row++) {
        const float *at = image + min(first + row, m - 1) * n + j;
        sums[row] = at[0] + at[1] + at[2];
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (first + row < m - 2)
            out[(first + row) * (n - 2) + j] = (sums[row] + sums[row + 1] + sums[row + 2]) / 9.0f;
}

extern "C" void blur(int variant, const float *image, float *out, int m, int n) {
    dim3 grid(n / 256, blocks_for(m - 2, 4 << variant));
    if (variant == 0) blur_column<4><<<grid, 256>>>(image, out, m, n);
    if (variant == 1) blur_column<8><<<grid, 256>>>(image, out, m, n);
    if (variant == 2) blur_column<16><<<grid, 256>>>(image, out, m, n);
}

// The kernel asks for NumPy's bits, so to give its answers nothing here may be fused.
__global__ void escape(int limit, int *steps, int n, float across, float down) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
    float cr = __fmul_rn(j, across) - 2.0f, ci = __fmul_rn(i, down) - 1.5f, zr = 0, zi = 0;
    int count = 0;
    for (; count < limit; count++) {
        float rr = __fmul_rn(zr, zr), ii = __fmul_rn(zi, zi);
        if (!(rr + ii <= 4.0f)) break;
        zi = __fmul_rn(2.0f * zr, zi) + ci;
        zr = rr - ii + cr;
    }
    steps[i * n + j] = count;
}

extern "C" void mandelbrot(int variant, int limit, int *steps, int m, int n) {
    dim3 block = variant == 0 ? dim3(128, 1) : variant == 1 ? dim3(32, 8) : dim3(8, 16);
    escape<<<dim3(n / block.x, m / block.y), block>>>(limit, steps, n, 3.0 / n, 3.0 / m);
}

// Bodies pass through shared memory a tile at a time, and each thread follows OWN of them.
template <int TILE, int OWN>
__global__ void pull(const float *__restrict__ position, const float *__restrict__ mass,
                     float *__restrict__ acceleration, int n) {
    __shared__ float4 tile[TILE];
    int first = blockIdx.x * TILE * OWN + threadIdx.x;
    float3 at[OWN], sum[OWN] = {};
    for (int own = 0, i = first; own < OWN; own++, i += TILE)
        at[own] = make_float3(position[i], position[n + i], position[2 * n + i]);
    for (int j = threadIdx.x; j < n; j += TILE) {
        tile[threadIdx.x] = make_float4(position[j], position[n + j], position[2 * n + j], mass[j]);
        __syncthreads();
#pragma unroll 16
        for (int other = 0; other < TILE; other++) {
            float4 body = tile[other];
            for (int own = 0; own < OWN; own++) {
                float dx = body.x - at[own].x, dy = body.y - at[own].y, dz = body.z - at[own].z;
                float inverse = rsqrtf(1e-3f + dx * dx + dy * dy + dz * dz);
                float force = body.w * inverse * inverse * inverse;
                sum[own].x += dx * force, sum[own].y += dy * force, sum[own].z += dz * force;
            }
        }
        __syncthreads();
    }
    for (int own = 0, i = first; own < OWN; own++, i += TILE) {
        acceleration[i] = sum[own].x;
        acceleration[n + i] = sum[own].y;
        acceleration[2 * n + i] = sum[own].z;
    }
}

extern "C" void nbody(int variant, const float *position, const float *mass, float *out, int n) {
    if (variant == 0) pull<256, 1><<<n / 256, 256>>>(position, mass, out, n);
    if (variant == 1) pull<128, 2><<<n / 256, 128>>>(position, mass, out, n);
    if (variant == 2) pull<128, 4><<<n / 512, 128>>>(position, mass, out, n);
}
