// The batched path in the four lanes of AVX2. Its multiplier takes 32 bits, so a product is made of half limbs.
#include <endian.h>
#include <immintrin.h>
#include <string.h>

#include "silent.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define LANES 4
typedef uint64_t limb __attribute__((vector_size(32)));
#define lane(value, i) ((value)[i])
#define spread(value) ((limb){0} + (uint64_t)(value))

#include "field.h"

enum { HALVES = 2 * LIMBS };
static const uint64_t LOW26 = (1 << 26) - 1;

// product multiplies the low 32 bits of each.
INLINE limb product(limb a, limb b) { return (limb)_mm256_mul_epu32((__m256i)a, (__m256i)b); }

INLINE void halve(const field_elem *a, limb halves[HALVES]) {
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    halves[2 * i] = a->v[i] & LOW26;
    halves[2 * i + 1] = a->v[i] >> 26;
  }
}

// wrap adds high·2^260, for a high of 32 bits. Modulo p, 2^260 is 0x3D10 + 2^36.
INLINE void wrap(limb *column, limb high) {
  column[0] += product(high, spread(0x3D10));
  column[1] += high << 10;
}

// from_columns reduces the 19 columns of a product, each of under 56 bits, and the last of under 46.
INLINE field_elem from_columns(limb column[2 * HALVES - 1]) {
  limb top[2] = {{0}, {0}};
  wrap(top, column[2 * HALVES - 2] >> 26);
  UNROLLED for (int i = HALVES - 2; i >= 0; i--) {
    limb from_below = i > 0 ? column[HALVES + i - 1] >> 26 : spread(0);
    wrap(&column[i], (column[HALVES + i] & LOW26) + from_below);
  }
  column[HALVES - 1] += top[0];
  wrap(column, top[1] + (column[HALVES - 1] >> 26));

  field_elem r;
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    r.v[i] = column[2 * i] + ((column[2 * i + 1] & LOW26) << 26);
    if (i > 0) r.v[i] += column[2 * i - 1] >> 26;
  }
  limb over = r.v[4] >> 48;
  r.v[4] &= LOW48;
  r.v[0] += product(over, spread(WRAP & 0xFFFFFFFF)) + (over << 32);
  return ripple(r);
}

// column_of sums a[i]·b[k - i] for i from first to last. The barrier keeps the compiler to one column at a time, since
// it would otherwise make more products than it has registers for.
INLINE limb column_of(const limb *a, const limb *b, int k, int first, int last) {
  limb sum = {0};
  UNROLLED for (int i = first; i <= last; i++) {
    sum += product(a[i], b[k - i]);
    __asm__("" : "+x"(sum));
  }
  return sum;
}

// These two are too long to inline everywhere.
__attribute__((noinline)) static field_elem full_product(const field_elem *a, const field_elem *b) {
  limb x[HALVES], y[HALVES], column[2 * HALVES - 1];
  halve(a, x);
  halve(b, y);
  _Pragma("GCC unroll 19") for (int k = 0; k < 2 * HALVES - 1; k++) {
    column[k] = column_of(x, y, k, k < HALVES ? 0 : k - HALVES + 1, k < HALVES ? k : HALVES - 1);
  }
  return from_columns(column);
}

__attribute__((noinline)) static field_elem full_square(const field_elem *a) {
  limb x[HALVES], column[2 * HALVES - 1];
  halve(a, x);
  _Pragma("GCC unroll 19") for (int k = 0; k < 2 * HALVES - 1; k++) {
    column[k] = 2 * column_of(x, x, k, k < HALVES ? 0 : k - HALVES + 1, (k + 1) / 2 - 1);
    if (k % 2 == 0) column[k] += product(x[k / 2], x[k / 2]);
  }
  return from_columns(column);
}

INLINE field_elem mul(field_elem a, field_elem b) {
  check_magnitude(&a, 0);
  check_magnitude(&b, 0);
  return full_product(&a, &b);
}
INLINE field_elem square(field_elem a) {
  check_magnitude(&a, 0);
  return full_square(&a);
}

#include "curve.h"

int multiply_avx2(const plan *plan, const uint8_t *tweaks, int count, uint8_t *secrets, void *scratch) {
  return multiply(plan, tweaks, count, secrets, workspace_in(scratch));
}

int outputs_avx2(const plan *plan, const stored_point *table, const uint8_t *hashes, int count, uint8_t *out,
                 void *scratch) {
  return outputs(plan, table, hashes, count, out, workspace_in(scratch));
}

#ifdef __clang__
#pragma clang attribute pop
#endif
