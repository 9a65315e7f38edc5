#include <rocksdb/c.h>

#ifdef __cplusplus
extern "C" {
#endif

const char *electrod_rocksdb_version(void);

// These return NULL, or the text of an error, which the caller frees.
char *electrod_flush(rocksdb_t *db, rocksdb_column_family_handle_t **families, size_t count);
char *electrod_compact_range(rocksdb_t *db, rocksdb_column_family_handle_t *family, const char *start,
                             size_t start_length, const char *limit, size_t limit_length);

#ifdef __cplusplus
}
#endif
