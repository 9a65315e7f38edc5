// Preloaded, this makes every file system refuse hard links as exFAT and FAT do.
#include <errno.h>

int link(const char *from, const char *to) {
  errno = EPERM;
  return -1;
}
