// A library for LD_PRELOAD that makes one directory a slow disk, and counts its traffic.
// slowdisk.go builds it, sets its variables and reads its counters.

#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#undef fread_unlocked

enum {
	LATENCY_NS = 330 * 1000,
	BYTES_PER_US = 300,
	LANES = 8, // reads at once
	SECOND_NS = 1000 * 1000 * 1000,
	MAX_FILES = 1 << 16,
	MAX_WINDOWS = 4,
	NO_OFFSET = -1, // of a read from the file's own position
};

// The layout is that of Counters in slowdisk.go.
struct counters {
	_Atomic int64_t reads;
	_Atomic int64_t bytes_read;
	_Atomic int64_t bytes_written;
	_Atomic int64_t bytes_seen;
	_Atomic int64_t block_cache;
};

// A window has been read ahead and not yet used. Nothing is kept once used: there is no page cache.
struct window {
	off_t start;
	off_t end;
	int64_t ready_ns;
};

// What a descriptor referred to when it was last used.
struct file {
	dev_t device;
	ino_t inode;
	bool slow;
	unsigned next_window;
	struct window windows[MAX_WINDOWS];
};

static struct counters before_setup;
static struct counters *counters = &before_setup;
static const char *slow_dir; // ends in a slash
static bool count_only;
static size_t cache_divisor = 1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards the next two
static struct file files[MAX_FILES];
static int64_t lane_free_ns[LANES];

static void fail(const char *reason) {
	fprintf(stderr, "slowdisk: %s\n", reason);
	abort();
}

// NEXT is the function that this library hides.
#define NEXT(name) \
	({ \
		static void *_Atomic found; \
		if (!found) found = dlsym(RTLD_NEXT, #name); \
		(__typeof__(&name))found; \
	})

__attribute__((constructor)) static void set_up(void) {
	const char *path = getenv("SLOWDISK_COUNTERS");
	const char *divisor = getenv("SLOWDISK_CACHE_DIVISOR");
	slow_dir = getenv("SLOWDISK_DIR");
	count_only = getenv("SLOWDISK_COUNT_ONLY") != NULL;
	if (!path || !divisor || !slow_dir) fail("a SLOWDISK_ variable is missing");
	cache_divisor = strtoul(divisor, NULL, 10);
	int fd = open(path, O_RDWR);
	void *shared = mmap(NULL, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (shared == MAP_FAILED) fail("cannot map the counters");
	counters = shared;
	close(fd);
}

static bool is_in_slow_dir(int fd) {
	char link[32];
	char path[PATH_MAX] = {0};
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof path - 1) < 0) fail("cannot tell which file a descriptor is");
	return strncmp(path, slow_dir, strlen(slow_dir)) == 0;
}

// slow_file is NULL for any other descriptor. It goes by the inode, since not every close passes through libc.
static struct file *slow_file(int fd) {
	struct stat info;
	if (!slow_dir || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode)) return NULL;
	if (fd >= MAX_FILES) fail("too many open files");
	struct file *file = &files[fd];
	pthread_mutex_lock(&lock);
	if (file->device != info.st_dev || file->inode != info.st_ino) {
		*file = (struct file){.device = info.st_dev, .inode = info.st_ino, .slow = is_in_slow_dir(fd)};
	}
	bool slow = file->slow;
	pthread_mutex_unlock(&lock);
	return slow ? file : NULL;
}

static int64_t now_ns(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

static void sleep_until(int64_t deadline_ns) {
	static __thread bool precise;
	if (count_only || deadline_ns <= now_ns()) return;
	if (!precise) prctl(PR_SET_TIMERSLACK, 1); // the usual slack would add 50 µs
	precise = true;
	struct timespec deadline = {deadline_ns / SECOND_NS, deadline_ns % SECOND_NS};
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR) {}
}

// queue_read books the lane that is free first, and returns when the read will end. The lock must be held.
static int64_t queue_read(int64_t asked_ns, int64_t bytes) {
	int64_t *lane = &lane_free_ns[0];
	for (int i = 1; i < LANES; i++) {
		if (lane_free_ns[i] < *lane) lane = &lane_free_ns[i];
	}
	if (*lane < asked_ns) *lane = asked_ns;
	*lane += LATENCY_NS + bytes * 1000 / BYTES_PER_US;
	counters->reads += 1;
	counters->bytes_read += bytes;
	return *lane;
}

static struct window *window_at(struct file *file, off_t offset) {
	for (int i = 0; i < MAX_WINDOWS; i++) {
		struct window *window = &file->windows[i];
		if (window->start <= offset && offset < window->end) return window;
	}
	return NULL;
}

// finish_read accounts for a read that has returned so many bytes, and waits until the slow disk would have.
static ssize_t finish_read(int fd, off_t offset, int64_t asked_ns, ssize_t bytes) {
	if (bytes <= 0) return bytes;
	counters->bytes_seen += bytes;
	struct file *file = slow_file(fd);
	if (!file) return bytes;
	int64_t ready_ns = 0;
	int64_t missing = bytes;
	pthread_mutex_lock(&lock);
	struct window *window = window_at(file, offset);
	if (window) {
		ready_ns = window->ready_ns;
		missing = offset + bytes - window->end;
		window->start = offset + bytes;
	}
	if (missing > 0) {
		int64_t rest_ns = queue_read(asked_ns, missing);
		if (rest_ns > ready_ns) ready_ns = rest_ns;
	}
	pthread_mutex_unlock(&lock);
	sleep_until(ready_ns);
	return bytes;
}

// read_ahead queues one read without waiting for it. A length of 0 means to the end of the file.
static void read_ahead(int fd, off_t start, off_t length) {
	struct file *file = slow_file(fd);
	struct stat info;
	if (!file || fstat(fd, &info) != 0) return;
	off_t end = length == 0 || length > info.st_size - start ? info.st_size : start + length;
	pthread_mutex_lock(&lock);
	struct window *window = window_at(file, start);
	if (!window) {
		window = &file->windows[file->next_window++ % MAX_WINDOWS];
		*window = (struct window){.start = start, .end = start};
	}
	if (end > window->end) {
		window->ready_ns = queue_read(now_ns(), end - window->end);
		window->end = end;
	}
	pthread_mutex_unlock(&lock);
}

static ssize_t finish_write(int fd, ssize_t bytes) {
	if (bytes > 0 && slow_file(fd)) counters->bytes_written += bytes;
	return bytes;
}

#define HOOK_READ(name, params, args, offset) \
	ssize_t name params { \
		int64_t asked_ns = now_ns(); \
		return finish_read(fd, offset, asked_ns, NEXT(name) args); \
	}

HOOK_READ(read, (int fd, void *to, size_t n), (fd, to, n), NO_OFFSET)
HOOK_READ(readv, (int fd, const struct iovec *to, int n), (fd, to, n), NO_OFFSET)
HOOK_READ(pread, (int fd, void *to, size_t n, off_t at), (fd, to, n, at), at)
HOOK_READ(pread64, (int fd, void *to, size_t n, off64_t at), (fd, to, n, at), at)
HOOK_READ(preadv, (int fd, const struct iovec *to, int n, off_t at), (fd, to, n, at), at)

// RocksDB reads its logs and manifest through stdio, whose own calls to read cannot be hooked.
#define HOOK_FREAD(name) \
	size_t name(void *to, size_t size, size_t n, FILE *from) { \
		int64_t asked_ns = now_ns(); \
		size_t got = NEXT(name)(to, size, n, from); \
		finish_read(fileno(from), NO_OFFSET, asked_ns, got * size); \
		return got; \
	}

HOOK_FREAD(fread)
HOOK_FREAD(fread_unlocked)

ssize_t readahead(int fd, off64_t start, size_t length) {
	if (length > 0) read_ahead(fd, start, length);
	return NEXT(readahead)(fd, start, length);
}

#define HOOK_FADVISE(name, offset_type) \
	int name(int fd, offset_type start, offset_type length, int advice) { \
		if (advice == POSIX_FADV_WILLNEED) read_ahead(fd, start, length); \
		return NEXT(name)(fd, start, length, advice); \
	}

HOOK_FADVISE(posix_fadvise, off_t)
HOOK_FADVISE(posix_fadvise64, off64_t)

#define HOOK_WRITE(name, params, args) \
	ssize_t name params { return finish_write(fd, NEXT(name) args); }

HOOK_WRITE(write, (int fd, const void *from, size_t n), (fd, from, n))
HOOK_WRITE(writev, (int fd, const struct iovec *from, int n), (fd, from, n))
HOOK_WRITE(pwrite, (int fd, const void *from, size_t n, off_t at), (fd, from, n, at))
HOOK_WRITE(pwrite64, (int fd, const void *from, size_t n, off64_t at), (fd, from, n, at))

// Told that there is no io_uring, RocksDB uses pread.
int io_uring_queue_init(unsigned entries, void *ring, unsigned flags) { return -ENOSYS; }

// These shrink RocksDB's block cache to the share that a part of an index would have.

static size_t scale_cache(size_t capacity) {
	counters->block_cache = capacity / cache_divisor;
	return capacity / cache_divisor;
}

void *rocksdb_cache_create_lru(size_t capacity) { return NEXT(rocksdb_cache_create_lru)(scale_cache(capacity)); }

void rocksdb_cache_set_capacity(void *cache, size_t capacity) {
	NEXT(rocksdb_cache_set_capacity)(cache, scale_cache(capacity));
}

void rocksdb_lru_cache_options_set_capacity(void *options, size_t capacity) {
	NEXT(rocksdb_lru_cache_options_set_capacity)(options, scale_cache(capacity));
}
