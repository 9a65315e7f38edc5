// Points of secp256k1, LANES at once. Every point of a batch takes the same steps, and so does every key.

typedef struct {
  field_elem x, y;
} affine;

typedef struct {
  field_elem x, y, z;
} jacobian;

enum {
  WIDTH = BATCH / LANES,  // the most vectors of points in a batch
  ODD_MULTIPLES = 8,
};

typedef struct {
  affine multiples[ODD_MULTIPLES][WIDTH];  // 1, 3, ... 15 times each point
  field_elem beta_x[ODD_MULTIPLES][WIDTH];     // with the same y, λ times those
  affine terms[KEY_DIGITS * WIDTH], others[KEY_DIGITS * WIDTH];
  field_elem divisors[KEY_DIGITS * WIDTH], products[KEY_DIGITS * WIDTH];
} workspace;

_Static_assert(sizeof(workspace) + 64 <= SCRATCH, "the scratch space is too small");

static workspace *workspace_in(void *scratch) { return (workspace *)(((uintptr_t)scratch + 63) & ~(uintptr_t)63); }

// width_for gives the vectors that hold count rows. The last row fills the lanes that are left over.
static int width_for(int count) { return (count + LANES * X4 - 1) / (LANES * X4) * X4; }

static int row_at(int vector, int i, int count) {
  int row = vector * LANES + i;
  return row < count ? row : count - 1;
}

// third_point finishes a sum or a doubling, given the slope of the line through a and the other point.
INLINE affine third_point(affine a, field_elem other_x, field_elem slope) {
  field_elem x = minus(square(slope), plus(a.x, other_x));
  return (affine){x, minus(mul(slope, minus(a.x, x)), a.y)};
}

// add_all adds others to points, with one inversion for them all. It fails if a pair has the same x.
static int add_all(workspace *w, affine *points, const affine *others, int count) {
  for (int i = 0; i < count; i++) w->divisors[i] = minus(others[i].x, points[i].x);
  int ok = invert_all(w->divisors, w->products, count);
  for (int i = 0; i < count; i++) {
    field_elem slope = mul(minus(others[i].y, points[i].y), w->divisors[i]);
    points[i] = third_point(points[i], others[i].x, slope);
  }
  return ok;
}

static int double_all(workspace *w, affine *points, int count) {
  for (int i = 0; i < count; i++) w->divisors[i] = carried(times(points[i].y, 2));
  int ok = invert_all(w->divisors, w->products, count);
  for (int i = 0; i < count; i++) {
    field_elem slope = mul(carried(times(square(points[i].x), 3)), w->divisors[i]);
    points[i] = third_point(points[i], points[i].x, slope);
  }
  return ok;
}

static void double_jacobian(jacobian *a) {
  field_elem yy = square(a->y);
  field_elem s = times(mul(a->x, yy), 4);
  field_elem m = carried(times(square(a->x), 3));
  a->z = carried(times(mul(a->y, a->z), 2));
  a->x = minus(square(m), times(s, 2));
  a->y = minus(mul(m, minus(s, a->x)), times(square(yy), 8));
}

// add_to_jacobian makes z zero, for good, if the two have the same x.
static void add_to_jacobian(jacobian *a, const affine *b) {
  field_elem zz = square(a->z);
  field_elem h = minus(mul(b->x, zz), a->x);
  field_elem r = minus(mul(b->y, mul(zz, a->z)), a->y);
  field_elem hh = square(h);
  field_elem hhh = mul(h, hh);
  field_elem v = mul(a->x, hh);
  a->z = mul(a->z, h);
  a->x = minus(square(r), plus(hhh, times(v, 2)));
  a->y = minus(mul(r, minus(v, a->x)), mul(a->y, hhh));
}

// decompress fails if a point is not on the curve.
static int decompress(const uint8_t *compressed, int count, affine *points) {
  int ok = 1;
  for (int first = 0; first < width_for(count); first += X4) {
    field_x4 yy;
    limb parity[X4];
    for (int n = 0; n < X4; n++) {
      field_elem *x = &points[first + n].x;
      for (int i = 0; i < LANES; i++) {
        const uint8_t *row = compressed + 33 * row_at(first + n, i, count);
        read_lane(x, i, row + 1);
        lane(parity[n], i) = row[0];
        ok &= (row[0] | 1) == 3;
      }
      field_elem canonical = reduced(*x);
      ok &= memcmp(x, &canonical, sizeof *x) == 0;
      yy.n[n] = carried(plus(mul(square(*x), *x), small(7)));
    }
    field_x4 y = roots(&yy);
    for (int n = 0; n < X4; n++) {
      ok &= count_zeros(minus(square(y.n[n]), yy.n[n])) == LANES;
      limb other_parity = -((reduced(y.n[n]).v[0] ^ parity[n]) & 1);
      points[first + n].y = negated_if(other_parity, y.n[n]);
    }
  }
  return ok;
}

static int fill_multiples(workspace *w, int width) {
  static const uint64_t beta[LIMBS] = {0x96C28719501EE, 0x7512F58995C13, 0xC3434E99CF049, 0x7106E64479EA,
                                       0x7AE96A2B657C};
  affine *twice = w->others;
  memcpy(twice, w->multiples[0], width * sizeof(affine));
  int ok = double_all(w, twice, width);
  for (int m = 1; m < ODD_MULTIPLES; m++) {
    memcpy(w->multiples[m], w->multiples[m - 1], width * sizeof(affine));
    ok &= add_all(w, w->multiples[m], twice, width);
  }
  for (int m = 0; m < ODD_MULTIPLES; m++) {
    for (int n = 0; n < width; n++) w->beta_x[m][n] = mul(w->multiples[m][n].x, constant(beta));
  }
  return ok;
}

// value_barrier keeps the compiler from turning a mask back into a branch.
INLINE uint64_t value_barrier(uint64_t value) {
  __asm__("" : "+r"(value));
  return value;
}

// term gives (2·digit - 15) times a point, or λ times that. It reads every multiple, whichever it needs.
INLINE affine term(const workspace *w, int n, uint64_t digit, int times_lambda) {
  uint64_t negative = value_barrier((digit >> 3) - 1);
  uint64_t wanted = (digit ^ negative) & 7;
  affine r = {small(0), small(0)};
  for (uint64_t m = 0; m < ODD_MULTIPLES; m++) {
    limb mask = spread(value_barrier(-(((m ^ wanted) - 1) >> 63)));
    r.x = choose(mask, r.x, times_lambda ? w->beta_x[m][n] : w->multiples[m][n].x);
    r.y = choose(mask, r.y, w->multiples[m][n].y);
  }
  r.y = negated_if(spread(negative), r.y);
  return r;
}

// sum_terms adds up one vector's terms, each worth 16 times the one before.
static jacobian sum_terms(const affine *terms) {
  jacobian sum = {terms[KEY_DIGITS - 1].x, terms[KEY_DIGITS - 1].y, small(1)};
  for (int d = KEY_DIGITS - 2; d >= 0; d--) {
    for (int bit = 0; bit < 4; bit++) double_jacobian(&sum);
    add_to_jacobian(&sum, &terms[d]);
  }
  return sum;
}

static int multiply(const plan *plan, const uint8_t *tweaks, int count, uint8_t *secrets, workspace *w) {
  int width = width_for(count);
  int ok = decompress(tweaks, count, w->multiples[0]);
  ok &= fill_multiples(w, width);

  // The two halves' terms are added first, since an affine sum costs half of what a Jacobian one does.
  for (int n = 0; n < width; n++) {
    for (int d = 0; d < KEY_DIGITS; d++) {
      w->terms[n * KEY_DIGITS + d] = term(w, n, plan->digits[0][d], 0);
      w->others[n * KEY_DIGITS + d] = term(w, n, plan->digits[1][d], 1);
    }
  }
  ok &= add_all(w, w->terms, w->others, width * KEY_DIGITS);

  affine *sums = w->others;
  for (int n = 0; n < width; n++) {
    jacobian sum = sum_terms(&w->terms[n * KEY_DIGITS]);
    sums[n] = (affine){sum.x, sum.y};
    w->divisors[n] = sum.z;
  }
  ok &= invert_all(w->divisors, w->products, width);
  for (int n = 0; n < width; n++) {
    field_elem zz = square(w->divisors[n]);
    field_elem x = reduced(mul(sums[n].x, zz));
    field_elem y = reduced(mul(sums[n].y, mul(zz, w->divisors[n])));
    for (int i = 0; i < LANES; i++) {
      uint8_t *secret = secrets + 33 * row_at(n, i, count);
      secret[0] = 2 | (lane(y.v[0], i) & 1);
      write_lane(&x, i, secret + 1);
    }
  }
  return ok;
}

// hash_digit gives 12 bits of a hash, counting from its lowest.
static unsigned hash_digit(const uint8_t *hash, int d) {
  int byte = 31 - d * 12 / 8;
  unsigned pair = hash[byte] | (byte > 0 ? hash[byte - 1] << 8 : 0);
  return pair >> (d * 12 % 8) & 0xFFF;
}

// look_up gives the table's entry for (2·digit - 4095), for one digit of a vector of hashes. Which entry is read
// depends on the hash, which is as good as random whatever the key.
static affine look_up(const stored_point *table, const uint8_t *hashes, int count, int n, int d) {
  affine r;
  limb negative;
  for (int i = 0; i < LANES; i++) {
    uint64_t digit = hash_digit(hashes + 32 * row_at(n, i, count), d);
    lane(negative, i) = (digit >> 11) - 1;
    const stored_point *entry = &table[d * HASH_ENTRIES + ((digit ^ lane(negative, i)) & (HASH_ENTRIES - 1))];
    for (int j = 0; j < LIMBS; j++) {
      lane(r.x.v[j], i) = entry->x[j];
      lane(r.y.v[j], i) = entry->y[j];
    }
  }
  r.y = negated_if(negative, r.y);
  return r;
}

static int outputs(const plan *plan, const stored_point *table, const uint8_t *hashes, int count, uint8_t *out,
                   workspace *w) {
  int width = width_for(count);
  for (int d = 0; d < HASH_DIGITS; d++) {
    for (int n = 0; n < width; n++) w->terms[d * width + n] = look_up(table, hashes, count, n, d);
  }
  int ok = 1;
  for (int left = HASH_DIGITS; left > 1; left -= left / 2) {  // the last half is added to the first
    ok &= add_all(w, w->terms, &w->terms[(left - left / 2) * width], left / 2 * width);
  }

  for (int o = 0; o < plan->offset_count; o++) {
    for (int n = 0; n < width; n++) {
      w->terms[o * width + n] = w->terms[n];
      w->others[o * width + n] = (affine){constant(plan->offsets[o].x), constant(plan->offsets[o].y)};
    }
  }
  ok &= add_all(w, w->terms, w->others, plan->offset_count * width);
  for (int o = 0; o < plan->offset_count; o++) {
    for (int n = 0; n < width; n++) {
      field_elem x = reduced(w->terms[o * width + n].x);
      for (int i = 0; i < LANES; i++) write_lane(&x, i, out + 32 * (row_at(n, i, count) * plan->offset_count + o));
    }
  }
  return ok;
}
