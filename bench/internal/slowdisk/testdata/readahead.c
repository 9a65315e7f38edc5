// Reads a file ahead, then page by page, and then its first page again.
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv) {
	char page[4096];
	int fd = open(argv[1], O_RDONLY);
	posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED);
	off_t offset = 0;
	while (pread(fd, page, sizeof page, offset) > 0) offset += sizeof page;
	return pread(fd, page, sizeof page, 0) != sizeof page;
}
