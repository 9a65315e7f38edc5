// The batched path in the eight lanes of AVX-512, with its 52-bit multiplier.
#include <endian.h>
#include <immintrin.h>
#include <string.h>

#include "silent.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512ifma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512ifma")
#endif

#define LANES 8
typedef uint64_t limb __attribute__((vector_size(64)));
#define lane(value, i) ((value)[i])
#define spread(value) ((limb){0} + (uint64_t)(value))

#include "field.h"

// add_product adds the low 52 bits of a·b to one column, and the high ones to the next.
INLINE void add_product(limb *column, limb a, limb b) {
  column[0] = (limb)_mm512_madd52lo_epu64((__m512i)column[0], (__m512i)a, (__m512i)b);
  column[1] = (limb)_mm512_madd52hi_epu64((__m512i)column[1], (__m512i)a, (__m512i)b);
}

// from_columns reduces the ten columns of a product. The multiplier ignores all but the low 52 bits of a factor.
INLINE field_elem from_columns(limb column[2 * LIMBS]) {
  limb low[LIMBS + 1] = {column[0], column[1], column[2], column[3], column[4], {0}};
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    if (i > 0) column[LIMBS + i] += column[LIMBS + i - 1] >> 52;
    add_product(&low[i], column[LIMBS + i], spread(WRAP << 4));
  }
  add_product(low, (low[5] << 4) + (low[4] >> 48), spread(WRAP));
  return ripple((field_elem){{low[0], low[1], low[2], low[3], low[4] & LOW48}});
}

INLINE field_elem mul(field_elem a, field_elem b) {
  check_magnitude(&a, 0);
  check_magnitude(&b, 0);
  limb column[2 * LIMBS] = {0};
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    UNROLLED for (int j = 0; j < LIMBS; j++) add_product(&column[i + j], a.v[i], b.v[j]);
  }
  return from_columns(column);
}

INLINE field_elem square(field_elem a) {
  check_magnitude(&a, 0);
  limb column[2 * LIMBS] = {0};
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    UNROLLED for (int j = i + 1; j < LIMBS; j++) add_product(&column[i + j], a.v[i], a.v[j]);
  }
  UNROLLED for (int i = 1; i < 2 * LIMBS - 1; i++) column[i] += column[i];
  UNROLLED for (int i = 0; i < LIMBS; i++) add_product(&column[2 * i], a.v[i], a.v[i]);
  return from_columns(column);
}

#include "curve.h"

int multiply_ifma(const plan *plan, const uint8_t *tweaks, int count, uint8_t *secrets, void *scratch) {
  return multiply(plan, tweaks, count, secrets, workspace_in(scratch));
}

int outputs_ifma(const plan *plan, const stored_point *table, const uint8_t *hashes, int count, uint8_t *out,
                 void *scratch) {
  return outputs(plan, table, hashes, count, out, workspace_in(scratch));
}

#ifdef __clang__
#pragma clang attribute pop
#endif
