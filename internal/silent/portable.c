// The batched path for any 64-bit processor, one point at a time.
#include <endian.h>
#include <string.h>

#include "silent.h"

#define LANES 1
typedef uint64_t limb;
#define lane(value, i) (value)
#define spread(value) ((limb)(value))

#include "field.h"

typedef unsigned __int128 wide;

// from_columns reduces the nine columns of a product.
INLINE field_elem from_columns(wide column[2 * LIMBS - 1]) {
  uint64_t high[LIMBS];
  wide carry = column[4] >> 52;
  column[4] &= LOW52;
  UNROLLED for (int i = 0; i < LIMBS - 1; i++) {
    carry += column[LIMBS + i];
    high[i] = carry & LOW52;
    carry = (uint64_t)(carry >> 52);
  }
  high[4] = carry;

  field_elem r;
  carry = 0;
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    carry = (uint64_t)(carry >> 52) + column[i] + (wide)high[i] * (WRAP << 4);
    r.v[i] = carry & LOW52;
  }
  r.v[4] &= LOW48;
  carry = (wide)(uint64_t)(carry >> 48) * WRAP + r.v[0];
  r.v[0] = carry & LOW52;
  r.v[1] += carry >> 52;
  return r;
}

INLINE field_elem mul(field_elem a, field_elem b) {
  check_magnitude(&a, 0);
  check_magnitude(&b, 0);
  wide column[2 * LIMBS - 1] = {0};
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    UNROLLED for (int j = 0; j < LIMBS; j++) column[i + j] += (wide)a.v[i] * b.v[j];
  }
  return from_columns(column);
}

INLINE field_elem square(field_elem a) {
  check_magnitude(&a, 0);
  wide column[2 * LIMBS - 1] = {0};
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    column[2 * i] += (wide)a.v[i] * a.v[i];
    UNROLLED for (int j = i + 1; j < LIMBS; j++) column[i + j] += (wide)(2 * a.v[i]) * a.v[j];
  }
  return from_columns(column);
}

#include "curve.h"

int multiply_portable(const plan *plan, const uint8_t *tweaks, int count, uint8_t *secrets, void *scratch) {
  return multiply(plan, tweaks, count, secrets, workspace_in(scratch));
}

int outputs_portable(const plan *plan, const stored_point *table, const uint8_t *hashes, int count, uint8_t *out,
                     void *scratch) {
  return outputs(plan, table, hashes, count, out, workspace_in(scratch));
}
