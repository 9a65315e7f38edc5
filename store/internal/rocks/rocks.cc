#include "rocks.h"

#include <rocksdb/db.h>
#include <rocksdb/version.h>

#include <cstring>

// The C API's handles, as RocksDB's db/c.cc defines them. Only the first member is read.
struct rocksdb_t {
  rocksdb::DB *rep;
};
struct rocksdb_column_family_handle_t {
  rocksdb::ColumnFamilyHandle *rep;
};

static char *error_text(const rocksdb::Status &status) {
  return status.ok() ? nullptr : strdup(status.ToString().c_str());
}

const char *electrod_rocksdb_version(void) {
  static const std::string version = rocksdb::GetRocksVersionAsString(true);
  return version.c_str();
}

char *electrod_flush(rocksdb_t *db, rocksdb_column_family_handle_t **families, size_t count) {
  std::vector<rocksdb::ColumnFamilyHandle *> handles;
  for (size_t i = 0; i < count; i++) {
    handles.push_back(families[i]->rep);
  }
  return error_text(db->rep->Flush(rocksdb::FlushOptions(), handles));
}

char *electrod_compact_range(rocksdb_t *db, rocksdb_column_family_handle_t *family, const char *start,
                             size_t start_length, const char *limit, size_t limit_length) {
  const rocksdb::Slice first(start, start_length), last(limit, limit_length);
  return error_text(db->rep->CompactRange(rocksdb::CompactRangeOptions(), family->rep, &first, &last));
}
