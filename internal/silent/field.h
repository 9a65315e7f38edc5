// Arithmetic modulo p = 2^256 - 2^32 - 977, on LANES numbers at once. No branch or address depends on a number.
//
// The file that includes this defines LANES, the type limb, lane() and spread(), and afterwards mul() and square().
// A number is "carried" if its limbs fit 52 bits, or nearly so where there is one lane. Only those may be multiplied.

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 10")

typedef struct {
  limb v[LIMBS];
} number;

static const uint64_t LOW52 = (1ULL << 52) - 1, LOW48 = (1ULL << 48) - 1;
static const uint64_t WRAP = 0x1000003D1;  // 2^256 mod p

INLINE number mul(number a, number b);
INLINE number square(number a);

INLINE number constant(const uint64_t limbs[LIMBS]) {
  number r;
  UNROLLED for (int i = 0; i < LIMBS; i++) r.v[i] = spread(limbs[i]);
  return r;
}

INLINE number small(uint64_t value) { return constant((uint64_t[LIMBS]){value}); }

INLINE number ripple(number a) {
  UNROLLED for (int i = 0; i < LIMBS - 1; i++) {
    a.v[i + 1] += a.v[i] >> 52;
    a.v[i] &= LOW52;
  }
  return a;
}

INLINE number carried(number a) {
  a.v[0] += (a.v[4] >> 48) * WRAP;
  a.v[4] &= LOW48;
  return ripple(a);
}

// plus and times do not carry.
INLINE number plus(number a, number b) {
  UNROLLED for (int i = 0; i < LIMBS; i++) a.v[i] += b.v[i];
  return a;
}

INLINE number times(number a, uint64_t factor) {
  UNROLLED for (int i = 0; i < LIMBS; i++) a.v[i] *= factor;
  return a;
}

// minus takes a b of up to 16 times a carried number. It adds 32p, so that no limb goes below zero.
INLINE number minus(number a, number b) {
  const uint64_t p[LIMBS] = {LOW52 + 1 - WRAP, LOW52, LOW52, LOW52, LOW48};
  UNROLLED for (int i = 0; i < LIMBS; i++) a.v[i] += 32 * p[i] - b.v[i];
  return carried(a);
}

// choose gives b in the lanes where mask is all ones, and a where it is zero.
INLINE number choose(limb mask, number a, number b) {
  UNROLLED for (int i = 0; i < LIMBS; i++) a.v[i] ^= mask & (a.v[i] ^ b.v[i]);
  return a;
}

INLINE number negated_if(limb mask, number a) { return choose(mask, a, minus(small(0), a)); }

// reduced gives the one form that is below p.
INLINE number reduced(number a) {
  a = carried(a);
  number less_p = ripple(plus(a, small(WRAP)));
  limb overflowed = -(less_p.v[4] >> 48);
  less_p.v[4] &= LOW48;
  return choose(overflowed, a, less_p);
}

static int count_zeros(number a) {
  a = reduced(a);
  limb bits = a.v[0] | a.v[1] | a.v[2] | a.v[3] | a.v[4];
  int zeros = 0;
  for (int i = 0; i < LANES; i++) zeros += lane(bits, i) == 0;
  return zeros;
}

// read_lane takes 32 bytes, highest first.
static void read_lane(number *a, int i, const uint8_t *bytes) {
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
static void write_lane(const number *a, int i, uint8_t *bytes) {
  uint64_t w[4] = {
      htobe64(lane(a->v[3], i) >> 36 | lane(a->v[4], i) << 16),
      htobe64(lane(a->v[2], i) >> 24 | lane(a->v[3], i) << 28),
      htobe64(lane(a->v[1], i) >> 12 | lane(a->v[2], i) << 40),
      htobe64(lane(a->v[0], i) | lane(a->v[1], i) << 52),
  };
  memcpy(bytes, w, sizeof w);
}

// Powers are taken of ABREAST numbers together, since each step of one must wait for the step before.
enum { ABREAST = 4 };
typedef struct {
  number n[ABREAST];
} abreast;

// shifted is a^(2^squarings) · b.
static abreast shifted(abreast a, int squarings, const abreast *b) {
  for (int step = 0; step < squarings; step++) {
    UNROLLED for (int i = 0; i < ABREAST; i++) a.n[i] = square(a.n[i]);
  }
  for (int i = 0; i < ABREAST; i++) a.n[i] = mul(a.n[i], b->n[i]);
  return a;
}

// common_power gives the power whose exponent is 223 ones, a zero and 22 ones, with which both p - 2 and (p + 1) / 4
// begin. Each onesN has an exponent of N ones.
static abreast common_power(const abreast *a, abreast *ones2) {
  *ones2 = shifted(*a, 1, a);
  abreast ones3 = shifted(*ones2, 1, a);
  abreast ones6 = shifted(ones3, 3, &ones3);
  abreast ones11 = shifted(shifted(ones6, 3, &ones3), 2, ones2);
  abreast ones22 = shifted(ones11, 11, &ones11);
  abreast ones44 = shifted(ones22, 22, &ones22);
  abreast ones88 = shifted(ones44, 44, &ones44);
  abreast ones220 = shifted(shifted(ones88, 88, &ones88), 44, &ones44);
  return shifted(shifted(ones220, 3, &ones3), 23, &ones22);
}

static abreast inverses(const abreast *a) {
  abreast ones2;
  abreast power = common_power(a, &ones2);
  return shifted(shifted(shifted(power, 5, a), 3, &ones2), 2, a);
}

// roots gives square roots, of the numbers that have them.
static abreast roots(const abreast *a) {
  abreast ones2;
  abreast power = common_power(a, &ones2);
  power = shifted(power, 6, &ones2);
  for (int i = 0; i < ABREAST; i++) power.n[i] = square(square(power.n[i]));
  return power;
}

// invert_all replaces each number by its inverse, at three multiplications each (Montgomery's trick).
// count is a multiple of ABREAST. It fails if any of them is zero.
static int invert_all(number *numbers, number *products, int count) {
  abreast running;
  for (int i = 0; i < ABREAST; i++) running.n[i] = small(1);
  for (int i = 0; i < count; i++) {
    products[i] = running.n[i % ABREAST];
    running.n[i % ABREAST] = mul(products[i], numbers[i]);
  }
  int zeros = 0;
  for (int i = 0; i < ABREAST; i++) zeros += count_zeros(running.n[i]);
  running = inverses(&running);
  for (int i = count - 1; i >= 0; i--) {
    number *rest = &running.n[i % ABREAST];
    number inverse = mul(*rest, products[i]);
    *rest = mul(*rest, numbers[i]);
    numbers[i] = inverse;
  }
  return zeros == 0;
}
