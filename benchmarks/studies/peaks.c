// Each function repeats the operations of one hot loop in registers, where nothing else can stall.
#include <immintrin.h>

#ifdef __AVX512F__
typedef __m512d Pack;
#define OP(name) _mm512_##name##_pd
#else
typedef __m256d Pack;
#define OP(name) _mm256_##name##_pd
#endif

#define PROBE(name, step)                                                       \
  long name(long rounds) {                                                      \
    Pack x[12], one = OP(set1)(1.0);                                            \
    _Pragma("GCC unroll 12") for (int i = 0; i < 12; i++) x[i] = OP(set1)(1.5); \
    for (long round = 0; round < rounds; round++) {                             \
      _Pragma("GCC unroll 12") for (int i = 0; i < 12; i++) {                   \
        __asm__ volatile("" : "+v"(one));                                       \
        x[i] = step;                                                            \
        __asm__ volatile("" : "+v"(x[i]));                                      \
      }                                                                         \
    }                                                                           \
    return rounds * 12 * (sizeof(Pack) / sizeof(double));                       \
  }

PROBE(multiply_add, OP(fmadd)(one, one, x[i]))
PROBE(minimum_and_product, OP(mul)(x[i], OP(min)(one, one)))
