// Each paragraph defines the name in its first line. A kernel's source gets those that it uses.

// u8
typedef unsigned char u8;

// u16
typedef unsigned short u16;

// u32
typedef unsigned int u32;

// u64
typedef unsigned long long u64;

// i64
typedef long long i64;

// u128
struct alignas(16) u128 { u32 word[4]; };

// least
__device__ inline idx least(idx a, idx b) { return a < b ? a : b; }

// greatest
__device__ inline idx greatest(idx a, idx b) { return a > b ? a : b; }

// divide
// n / d for n >= 0, from the multiplier and the shift that the host made for d.
__device__ inline int divide(int n, u32 multiplier, int shift) { return (__umulhi(n, multiplier) + n) >> shift; }
__device__ inline i64 divide(i64 n, u64 multiplier, int shift) { return (__umul64hi(n, multiplier) + n) >> shift; }

// clamped
__device__ inline idx clamped(i64 value, i64 magnitude) { return min(max(value, -magnitude), magnitude); }

// low_bits
__device__ inline u32 low_bits(u32 count) { return __funnelshift_lc(~0u, 0u, count); }

// __dp4a
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 3
__device__ inline int __dp4a(int a, int b, int c) { asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b)); return c; }
__device__ inline u32 __dp4a(u32 a, u32 b, u32 c) { asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b)); return c; }
#endif

// word_of
__device__ inline u32 word_of(u32 pack, int) { return pack; }
__device__ inline u32 word_of(u64 pack, int i) { return pack >> 32 * i; }
__device__ inline u32 word_of(u128 pack, int i) { return pack.word[i]; }

// with_word
__device__ inline u32 with_word(u32, int, u32 word) { return word; }
__device__ inline u64 with_word(u64 pack, int i, u32 word) { return i ? (u64)word << 32 | (u32)pack : pack >> 32 << 32 | word; }
__device__ inline u128 with_word(u128 pack, int i, u32 word) { pack.word[i] = word; return pack; }

// lane_of
template <int BITS, class Pack> __device__ inline u32 lane_of(Pack pack, int i) {
  return word_of(pack, i * BITS / 32) >> i * BITS % 32 & ~0u >> (32 - BITS);
}

// with_lane
template <int BITS, class Pack> __device__ inline Pack with_lane(Pack pack, int i, u32 lane) {
  const u32 mask = ~0u >> (32 - BITS) << i * BITS % 32;
  return with_word(pack, i * BITS / 32, word_of(pack, i * BITS / 32) & ~mask | lane << i * BITS % 32 & mask);
}

// half_of
__device__ inline u64 half_of(u128 pack, int i) { return (u64)pack.word[2 * i + 1] << 32 | pack.word[2 * i]; }

// with_half
__device__ inline u128 with_half(u128 pack, int i, u64 half) {
  return with_word(with_word(pack, 2 * i, half), 2 * i + 1, half >> 32);
}

// from_f16
__device__ inline float from_f16(u32 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((u16)bits));
  return value;
}

// to_f16
__device__ inline u32 to_f16(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// from_bf16
__device__ inline float from_bf16(u32 bits) { return __uint_as_float(bits << 16); }

// to_bf16
__device__ inline u32 to_bf16(float value) {
#if __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const u32 bits = __float_as_uint(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

// to_f16_pair
__device__ inline u32 to_f16_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  u32 bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
#else
  return to_f16(high) << 16 | to_f16(low);
#endif
}

// to_bf16_pair
__device__ inline u32 to_bf16_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  u32 bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
#else
  return to_bf16(high) << 16 | to_bf16(low);
#endif
}

// CONVERTS_FLOAT8
#define CONVERTS_FLOAT8 (__CUDA_ARCH__ >= 900 || __CUDA_ARCH__ == 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ > 1200)

// round_to_float8
// To the nearest, and to even in a tie. Whatever is too large gives the GREATEST bits.
template <int MANTISSA, int BIAS, u32 GREATEST> __device__ inline u32 round_to_float8(float value) {
  const int DROPPED = 23 - MANTISSA;
  const u32 sign = __float_as_uint(value) >> 24 & 0x80, magnitude = __float_as_uint(value) & 0x7fffffff;
  if (value != value) return 0x7f;
  if (magnitude < (128 - BIAS) << 23) return sign | (u32)rintf(fabsf(value) * (1 << (BIAS - 1 + MANTISSA)));
  const u32 rounded = (magnitude + (1 << (DROPPED - 1)) - 1 + (magnitude >> DROPPED & 1)) >> DROPPED;
  return sign | min(rounded - ((127 - BIAS) << MANTISSA), GREATEST);
}

// to_e4m3_pair
__device__ inline u32 to_e4m3_pair(float low, float high) {
#if CONVERTS_FLOAT8
  u16 bits;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(high), "f"(low));
  return bits;
#else
  return round_to_float8<3, 7, 0x7e>(high) << 8 | round_to_float8<3, 7, 0x7e>(low);
#endif
}

// to_e5m2_pair
__device__ inline u32 to_e5m2_pair(float low, float high) {
#if CONVERTS_FLOAT8
  u16 bits;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(high), "f"(low));
  return bits;
#else
  return round_to_float8<2, 15, 0x7b>(high) << 8 | round_to_float8<2, 15, 0x7b>(low);
#endif
}

// to_e4m3
__device__ inline u32 to_e4m3(float value) { return to_e4m3_pair(value, 0.0f); }

// to_e5m2
__device__ inline u32 to_e5m2(float value) { return to_e5m2_pair(value, 0.0f); }

// from_e4m3
// The same bits in a half's places are the value over 256.
__device__ inline float from_e4m3(u32 bits) {
#if CONVERTS_FLOAT8
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(bits) : "h"((u16)bits));
  return from_f16(bits);
#else
  return from_f16((bits & 0x7f) == 0x7f ? 0x7fff : (bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0f;
#endif
}

// from_e5m2
__device__ inline float from_e5m2(u32 bits) { return from_f16(bits << 8); }

// exponential
// In single precision it is the hardware's power of two, and what would be subnormal is 0.
__device__ inline double exponential(double x) { return exp(x); }
__device__ inline float exponential(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.442695041f));
  return x;
}

// sigmoid
__device__ inline double sigmoid(double x) { return 1.0 / (1.0 + exponential(-x)); }
__device__ inline float sigmoid(float x) {
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(1.0f + exponential(-x)));
  return x;
}

// share
// A quotient by a count, with no branch: the hardware's reciprocal, and one correction.
__device__ inline double share(double amount, double count) { return amount / count; }
__device__ inline float share(float amount, float count) {
  float each;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(each) : "f"(count));
  return fmaf(fmaf(amount * each, -count, amount), each, amount * each);
}

// quick_divide
// A product by the reciprocal and one correction, which rounds as a division does. It has no branch, so elements with one
// divisor share all but its last two lines. Both sides are first scaled to bring the divisor near 1.
__device__ inline float quick_divide(float a, float b) {
  const float scale = __int_as_float(max(0x7e800000 - (__float_as_int(b) & 0x7f800000), 0x00800000));
  const float divisor = __fmul_rn(b, scale);
  float rough;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(divisor));
  // The error is NaN if the divisor is 0 or infinite, and the minimum drops it.
  const float inverse = fmaf(rough, fminf(fmaf(-divisor, rough, 1.0f), 1.0f), rough);
  const float dividend = __fmul_rn(a, scale), quotient = __fmul_rn(dividend, inverse), rest = fmaf(-quotient, divisor, dividend);
  return fabsf(rest) < fabsf(dividend) ? fmaf(rest, inverse, quotient) : quotient;
}

// int_modulo
template <class T> __device__ inline T int_modulo(T a, T b) {
  const T rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

// int_quotient
template <class T> __device__ inline T int_quotient(T a, T b) {
  if (b == 0 || b == -1) return (T)((u64)a * (u64)b);
  return a / b - (a % b != 0 && (a ^ b) < 0);
}

// int_pow
template <class T> __device__ inline T int_pow(T base, T exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  u64 power = 1;
  for (u64 square = base; exponent != 0; exponent >>= 1, square *= square) power *= exponent & 1 ? square : 1;
  return (T)power;
}

// float_modulo
template <class T> __device__ inline T float_modulo(T a, T b) {
  const T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// float_quotient
// Less its remainder the dividend is a multiple of the divisor, so their quotient is an integer up to rounding.
template <class T> __device__ inline T float_quotient(T a, T b) {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  const T quotient = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return quotient == 0 ? copysign((T)0, a / b) : quotient;
}

// min_or_nan
template <class T> __device__ inline T min_or_nan(T a, T b) { return a < b || a != a ? a : b; }
#if __CUDA_ARCH__ >= 800
__device__ inline float min_or_nan(float a, float b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
#endif

// max_or_nan
template <class T> __device__ inline T max_or_nan(T a, T b) { return a > b || a != a ? a : b; }
#if __CUDA_ARCH__ >= 800
__device__ inline float max_or_nan(float a, float b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
#endif

// PICKS_HALVES
// Defines the lesser or the greater of each half of two words.
#if __CUDA_ARCH__ >= 800
#define PICKS_HALVES(name, instruction, pick, widen, narrow) \
  __device__ inline u32 name(u32 a, u32 b) { asm(instruction " %0, %0, %1;" : "+r"(a) : "r"(b)); return a; }
#else
#define PICKS_HALVES(name, instruction, pick, widen, narrow) \
  __device__ inline u32 name(u32 a, u32 b) { return narrow(pick(widen(a), widen(b)), pick(widen(a >> 16), widen(b >> 16))); }
#endif

// min_f16_pair
PICKS_HALVES(min_f16_pair, "min.NaN.f16x2", min_or_nan, from_f16, to_f16_pair)

// min_bf16_pair
PICKS_HALVES(min_bf16_pair, "min.NaN.bf16x2", min_or_nan, from_bf16, to_bf16_pair)

// max_f16_pair
PICKS_HALVES(max_f16_pair, "max.NaN.f16x2", max_or_nan, from_f16, to_f16_pair)

// max_bf16_pair
PICKS_HALVES(max_bf16_pair, "max.NaN.bf16x2", max_or_nan, from_bf16, to_bf16_pair)

// wrapping_abs
__device__ inline int wrapping_abs(int a) { return a < 0 ? 0u - a : a; }
__device__ inline i64 wrapping_abs(i64 a) { return a < 0 ? 0ull - a : a; }

// quick_pow
// x^p for x >= 0 and a moderate p. The exponent's share is exact, so the hardware approximates only the mantissa's.
__device__ inline float quick_pow(float x, float p) {
  const float ROUNDER = 12582912.0f;
  const u32 bits = __float_as_uint(x);
  const float exponent = __uint_as_float(bits >> 23 | 0x4b000000) - (8388608.0f + 127.0f);
  if (fabsf(exponent) >= fminf(127.0f, 100.0f / fabsf(p))) return __powf(x, p);
  const float whole = fmaf(p, exponent, ROUNDER);
  float y;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(__uint_as_float(bits & 0x7fffff | 0x3f800000)));
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(fmaf(p, y, fmaf(p, exponent, ROUNDER - whole))));
  return __uint_as_float(__float_as_uint(y) + (__float_as_uint(whole) << 23));
}

// read_vector
// Written in PTX so that the compiler keeps it one access.
__device__ inline u128 read_vector(const void *from) {
  u128 v;
  asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3]) : "l"(from) : "memory");
  return v;
}

// stream_vector
// Reads what no thread reads again, and so keeps it out of the caches' way.
__device__ inline u128 stream_vector(const void *from) {
  u128 v;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3]) : "l"(from) : "memory");
  return v;
}

// stream_vector_if
// From sm_100 the branch is left to the assembler, which may spill around a predicated load.
__device__ inline void stream_vector_if(bool is_wanted, const void *from, u128 &v) {
#if __CUDA_ARCH__ >= 1000
  if (is_wanted) v = stream_vector(from);
#else
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4]; }"
               : "+r"(v.word[0]), "+r"(v.word[1]), "+r"(v.word[2]), "+r"(v.word[3]) : "l"(from), "r"((u32)is_wanted) : "memory");
#endif
}

// write_vector
// Marked as streaming, so that results do not push the input out of the cache.
__device__ inline void write_vector(void *to, u128 v) {
  asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};"
               :: "l"(to), "r"(v.word[0]), "r"(v.word[1]), "r"(v.word[2]), "r"(v.word[3]) : "memory");
}

// send_loads
// It waits for no thread, but the assembler moves no load past it.
__device__ inline void send_loads() { __syncwarp(__activemask()); }

// touch
__device__ inline void touch(const void *at) {
  asm volatile("prefetch.global.L2 [%0];" :: "l"(at));
}

// touch_sector
__device__ inline void touch_sector(const void *at) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], 16;" :: "l"((u64)at & ~15ull));
#else
  touch(at);
#endif
}

// await_predecessor
// Lets the next kernel on the stream start, and waits until the one before has ended and its writes can be seen.
__device__ inline void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// pinned
// Keeps a shared array's address in a register. Else each access under a condition reads a slow special register for it.
template <class T> __device__ inline T *pinned(T *array) {
  u32 address = __cvta_generic_to_shared(array);
  asm volatile("" : "+r"(address));
  return (T *)__cvta_shared_to_generic(address);
}

// sync_cluster
__device__ inline void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// in_block
// The same shared array in another block of the cluster.
template <class T> __device__ inline T *in_block(T *array, u32 block) {
  asm("mapa.u64 %0, %1, %2;" : "=l"(array) : "l"(array), "r"(block));
  return array;
}

// arrives_last
// Whether this block is the last of `expected` to arrive. If so it sees the others' writes, and the counter is zero again.
__device__ inline bool arrives_last(u32 *counter, u32 expected) {
  __syncthreads();
  u32 before = ~0u;
  if (threadIdx.x == 0)
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(counter), "r"(expected - 1) : "memory");
  return __syncthreads_or(before == expected - 1);
}
