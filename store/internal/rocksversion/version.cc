#include <rocksdb/version.h>

extern "C" const char *electrod_rocksdb_version(void) {
  static const std::string version = rocksdb::GetRocksVersionAsString(true);
  return version.c_str();
}
