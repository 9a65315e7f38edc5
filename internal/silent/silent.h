// The curve arithmetic of a scan, in several implementations with the same results.
#include <stddef.h>
#include <stdint.h>

enum {
  BATCH = 256,       // the most rows in one call of a batched function
  MAX_OFFSETS = 12,  // the spend key, and that with each label
  KEY_DIGITS = 33,   // of 4 bits, in each half of a scan key
  HASH_DIGITS = 22,  // of 12 bits, in a hash
  HASH_ENTRIES = 2048,
  LIMBS = 5,
  SCRATCH = 3 << 20,
};

// A point in limbs of 52 bits, lowest first.
typedef struct {
  uint64_t x[LIMBS], y[LIMBS];
} stored_point;

// What the batched functions need of a wallet. See recode.go for the digits, and table.go for the offsets.
typedef struct {
  uint8_t digits[2][KEY_DIGITS];
  stored_point offsets[MAX_OFFSETS];
  int offset_count;
} plan;

// Each multiplies compressed points by the scan key, into compressed points. It returns 0 if a point is not on the
// curve, or if it has met a sum that its formulas do not cover.
int multiply_portable(const plan *plan, const uint8_t *tweaks, int count, uint8_t *secrets, void *scratch);
int multiply_avx2(const plan *plan, const uint8_t *tweaks, int count, uint8_t *secrets, void *scratch);
int multiply_ifma(const plan *plan, const uint8_t *tweaks, int count, uint8_t *secrets, void *scratch);

// Each writes, for every hash and then every offset, the x of hash·G + offset. It fails likewise.
int outputs_portable(const plan *plan, const stored_point *table, const uint8_t *hashes, int count, uint8_t *outputs,
                     void *scratch);
int outputs_avx2(const plan *plan, const stored_point *table, const uint8_t *hashes, int count, uint8_t *outputs,
                 void *scratch);
int outputs_ifma(const plan *plan, const stored_point *table, const uint8_t *hashes, int count, uint8_t *outputs,
                 void *scratch);
