// Package secp is all that electrod uses of libsecp256k1.
package secp

/*
#cgo pkg-config: libsecp256k1
#include <secp256k1.h>
#include <secp256k1_ecdh.h>
#include <string.h>

static int compress(unsigned char *out, const unsigned char *x, const unsigned char *y, void *unused) {
	out[0] = 2 | (y[31] & 1);
	memcpy(out + 1, x, 32);
	return 1;
}

static int ecdh(const secp256k1_context *ctx, unsigned char *out, const secp256k1_pubkey *p, const unsigned char *key) {
	return secp256k1_ecdh(ctx, out, p, key, compress, NULL);
}

static int sum(const secp256k1_context *ctx, secp256k1_pubkey *out, const secp256k1_pubkey *points, size_t count) {
	const secp256k1_pubkey *each[count];
	for (size_t i = 0; i < count; i++) each[i] = &points[i];
	return secp256k1_ec_pubkey_combine(ctx, out, each, count);
}
*/
import "C"

import "unsafe"

// PublicKey is a compressed point.
type PublicKey [33]byte

// Signing is what lets a context make public keys.
var library = C.secp256k1_context_create(C.SECP256K1_CONTEXT_SIGN | C.SECP256K1_CONTEXT_VERIFY)

// Point is on the curve, and not at infinity.
type Point C.secp256k1_pubkey

func (p *Point) c() *C.secp256k1_pubkey { return (*C.secp256k1_pubkey)(p) }

func cBytes(b []byte) *C.uchar { return (*C.uchar)(unsafe.SliceData(b)) }

// Parse fails unless the key is on the curve.
func Parse(compressed *PublicKey) (p Point, ok bool) {
	ok = C.secp256k1_ec_pubkey_parse(library, p.c(), cBytes(compressed[:]), C.size_t(len(compressed))) == 1
	return p, ok
}

func (p *Point) serialize(into []byte, flags C.uint) {
	length := C.size_t(len(into))
	C.secp256k1_ec_pubkey_serialize(library, cBytes(into), &length, p.c(), flags)
}

// Compressed gives the point in 33 bytes.
func (p *Point) Compressed() (key PublicKey) {
	p.serialize(key[:], C.SECP256K1_EC_COMPRESSED)
	return key
}

// Coordinates have their highest byte first.
func (p *Point) Coordinates() (x, y [32]byte) {
	var long [65]byte
	p.serialize(long[:], C.SECP256K1_EC_UNCOMPRESSED)
	return [32]byte(long[1:]), [32]byte(long[33:])
}

// TimesG fails unless the scalar is above zero and below the group's order. It takes constant time.
func TimesG(scalar *[32]byte) (p Point, ok bool) {
	ok = C.secp256k1_ec_pubkey_create(library, p.c(), cBytes(scalar[:])) == 1
	return p, ok
}

// Sum fails at infinity.
func Sum(points ...Point) (total Point, ok bool) {
	ok = len(points) > 0 && C.sum(library, total.c(), points[0].c(), C.size_t(len(points))) == 1
	return total, ok
}

// PlusTimesG adds scalar·G.
func (p Point) PlusTimesG(scalar *[32]byte) (Point, bool) {
	ok := C.secp256k1_ec_pubkey_tweak_add(library, p.c(), cBytes(scalar[:])) == 1
	return p, ok
}

// Times is for a scalar that is no secret.
func (p Point) Times(scalar *[32]byte) (Point, bool) {
	ok := C.secp256k1_ec_pubkey_tweak_mul(library, p.c(), cBytes(scalar[:])) == 1
	return p, ok
}

// TimesSecret takes constant time.
func (p *Point) TimesSecret(scalar *[32]byte) (product PublicKey, ok bool) {
	ok = C.ecdh(library, cBytes(product[:]), p.c(), cBytes(scalar[:])) == 1
	return product, ok
}
