package store

// glibc gives each thread an arena, and memory that is freed in one is no use to another. Reads come from any thread,
// so the block cache would take its size several times over. The limit must be set before Go starts a thread.

/*
#include <malloc.h>

__attribute__((constructor)) static void use_one_arena(void) {
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
}
*/
import "C"
