// Arithmetic modulo p = 2^256 - 2^32 - 977, on LANES numbers at once. No branch or address depends on a number.
//
// The file that includes this defines LANES, the type limb, lane() and spread(), and afterwards mul() and square().
//
// A number is "carried" if its four low limbs are below 2^CARRIED_BITS, and its top limb is below 2^49. A number that
// is a sum of n carried ones has the magnitude n.
// With -DCHECK_BOUNDS, a function aborts on an argument that it cannot take.
//
//   Function                   Takes                                  Gives
//   mul, square                carried                                carried
//   plus, times                any                                    the sum of the magnitudes
//   minus                      magnitudes up to 8                     carried
//   carried, reduced           limbs below 2^60                       carried

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 10")

typedef struct {
  limb v[LIMBS];
} field_elem;

static const uint64_t LOW52 = (1ULL << 52) - 1, LOW48 = (1ULL << 48) - 1;
static const uint64_t WRAP = 0x1000003D1;  // 2^256 mod p

// The portable product leaves a last carry in its second limb. Vector instructions read only 52 bits.
enum { CARRIED_BITS = LANES == 1 ? 53 : 52 };

INLINE void check_bounds(const field_elem *a, int low_bits, int top_bits) {
#ifdef CHECK_BOUNDS
  for (int j = 0; j < LIMBS; j++) {
    for (int i = 0; i < LANES; i++) {
      if (lane(a->v[j], i) >> (j < LIMBS - 1 ? low_bits : top_bits)) __builtin_abort();
    }
  }
#endif
}

INLINE void check_magnitude(const field_elem *a, int log2) { check_bounds(a, CARRIED_BITS + log2, 49 + log2); }

INLINE field_elem mul(field_elem a, field_elem b);
INLINE field_elem square(field_elem a);

INLINE field_elem constant(const uint64_t limbs[LIMBS]) {
  field_elem r;
  UNROLLED for (int i = 0; i < LIMBS; i++) r.v[i] = spread(limbs[i]);
  return r;
}

INLINE field_elem small(uint64_t value) { return constant((uint64_t[LIMBS]){value}); }

INLINE field_elem ripple(field_elem a) {
  UNROLLED for (int i = 0; i < LIMBS - 1; i++) {
    a.v[i + 1] += a.v[i] >> 52;
    a.v[i] &= LOW52;
  }
  return a;
}

INLINE field_elem carried(field_elem a) {
  check_bounds(&a, 60, 60);
  a.v[0] += (a.v[4] >> 48) * WRAP;
  a.v[4] &= LOW48;
  return ripple(a);
}

// plus and times do not carry.
INLINE field_elem plus(field_elem a, field_elem b) {
  UNROLLED for (int i = 0; i < LIMBS; i++) a.v[i] += b.v[i];
  return a;
}

INLINE field_elem times(field_elem a, uint64_t factor) {
  UNROLLED for (int i = 0; i < LIMBS; i++) a.v[i] *= factor;
  return a;
}

// minus adds 32p, so that no limb goes below zero.
INLINE field_elem minus(field_elem a, field_elem b) {
  check_magnitude(&a, 3);
  check_magnitude(&b, 3);
  const uint64_t p[LIMBS] = {LOW52 + 1 - WRAP, LOW52, LOW52, LOW52, LOW48};
  UNROLLED for (int i = 0; i < LIMBS; i++) a.v[i] += 32 * p[i] - b.v[i];
  return carried(a);
}

// choose gives b in the lanes where mask is all ones, and a where it is zero.
INLINE field_elem choose(limb mask, field_elem a, field_elem b) {
  UNROLLED for (int i = 0; i < LIMBS; i++) a.v[i] ^= mask & (a.v[i] ^ b.v[i]);
  return a;
}

INLINE field_elem negated_if(limb mask, field_elem a) { return choose(mask, a, minus(small(0), a)); }

// reduced gives the one form that is below p.
INLINE field_elem reduced(field_elem a) {
  a = carried(a);
  field_elem less_p = ripple(plus(a, small(WRAP)));
  limb overflowed = -(less_p.v[4] >> 48);
  less_p.v[4] &= LOW48;
  return choose(overflowed, a, less_p);
}

static int count_zeros(field_elem a) {
  a = reduced(a);
  limb bits = a.v[0] | a.v[1] | a.v[2] | a.v[3] | a.v[4];
  int zeros = 0;
  for (int i = 0; i < LANES; i++) zeros += lane(bits, i) == 0;
  return zeros;
}

// read_lane takes 32 bytes, highest first.
static void read_lane(field_elem *a, int i, const uint8_t *bytes) {
  uint64_t w[4];
  memcpy(w, bytes, sizeof w);
  for (int j = 0; j < 4; j++) w[j] = be64toh(w[j]);
  lane(a->v[0], i) = w[3] & LOW52;
  lane(a->v[1], i) = (w[3] >> 52 | w[2] << 12) & LOW52;
  lane(a->v[2], i) = (w[2] >> 40 | w[1] << 24) & LOW52;
  lane(a->v[3], i) = (w[1] >> 28 | w[0] << 36) & LOW52;
  lane(a->v[4], i) = w[0] >> 16;
}

// write_lane takes a reduced number.
static void write_lane(const field_elem *a, int i, uint8_t *bytes) {
  uint64_t w[4] = {
      htobe64(lane(a->v[3], i) >> 36 | lane(a->v[4], i) << 16),
      htobe64(lane(a->v[2], i) >> 24 | lane(a->v[3], i) << 28),
      htobe64(lane(a->v[1], i) >> 12 | lane(a->v[2], i) << 40),
      htobe64(lane(a->v[0], i) | lane(a->v[1], i) << 52),
  };
  memcpy(bytes, w, sizeof w);
}

// Powers are taken of X4 numbers together, since each step of one must wait for the step before.
enum { X4 = 4 };
typedef struct {
  field_elem n[X4];
} field_x4;

// square_n_mul is a^(2^squarings) · b.
static field_x4 square_n_mul(field_x4 a, int squarings, const field_x4 *b) {
  for (int step = 0; step < squarings; step++) {
    UNROLLED for (int i = 0; i < X4; i++) a.n[i] = square(a.n[i]);
  }
  for (int i = 0; i < X4; i++) a.n[i] = mul(a.n[i], b->n[i]);
  return a;
}

// common_power gives the power whose exponent is 223 ones, a zero and 22 ones, with which both p - 2 and (p + 1) / 4
// begin. Each onesN has an exponent of N ones.
static field_x4 common_power(const field_x4 *a, field_x4 *ones2) {
  *ones2 = square_n_mul(*a, 1, a);
  field_x4 ones3 = square_n_mul(*ones2, 1, a);
  field_x4 ones6 = square_n_mul(ones3, 3, &ones3);
  field_x4 ones11 = square_n_mul(square_n_mul(ones6, 3, &ones3), 2, ones2);
  field_x4 ones22 = square_n_mul(ones11, 11, &ones11);
  field_x4 ones44 = square_n_mul(ones22, 22, &ones22);
  field_x4 ones88 = square_n_mul(ones44, 44, &ones44);
  field_x4 ones220 = square_n_mul(square_n_mul(ones88, 88, &ones88), 44, &ones44);
  return square_n_mul(square_n_mul(ones220, 3, &ones3), 23, &ones22);
}

static field_x4 inverses(const field_x4 *a) {
  field_x4 ones2;
  field_x4 power = common_power(a, &ones2);
  return square_n_mul(square_n_mul(square_n_mul(power, 5, a), 3, &ones2), 2, a);
}

// roots gives square roots, of the numbers that have them.
static field_x4 roots(const field_x4 *a) {
  field_x4 ones2;
  field_x4 power = common_power(a, &ones2);
  power = square_n_mul(power, 6, &ones2);
  for (int i = 0; i < X4; i++) power.n[i] = square(square(power.n[i]));
  return power;
}

// invert_all replaces each number by its inverse, at three multiplications each (Montgomery's trick).
// count is a multiple of X4. It fails if any of them is zero.
static int invert_all(field_elem *numbers, field_elem *products, int count) {
  field_x4 running;
  for (int i = 0; i < X4; i++) running.n[i] = small(1);
  for (int i = 0; i < count; i++) {
    products[i] = running.n[i % X4];
    running.n[i % X4] = mul(products[i], numbers[i]);
  }
  int zeros = 0;
  for (int i = 0; i < X4; i++) zeros += count_zeros(running.n[i]);
  running = inverses(&running);
  for (int i = count - 1; i >= 0; i--) {
    field_elem *rest = &running.n[i % X4];
    field_elem inverse = mul(*rest, products[i]);
    *rest = mul(*rest, numbers[i]);
    numbers[i] = inverse;
  }
  return zeros == 0;
}
